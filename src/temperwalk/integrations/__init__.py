"""Adapters to other libraries. Importing one of these modules imports its library."""
