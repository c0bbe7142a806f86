"""From target weights to orders in whole lots that keep the mandate."""
