"""What sampling returns, and the statistics that are drawn from it."""
