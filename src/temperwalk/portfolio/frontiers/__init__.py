"""Portfolios across risk aversions."""
