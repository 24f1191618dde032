"""Searches for centres, as plain functions over rows."""
