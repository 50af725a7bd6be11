"""Converts case sets, and adds cases to them."""
