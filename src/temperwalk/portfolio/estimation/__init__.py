"""From a table of prices or returns to annual moments."""
