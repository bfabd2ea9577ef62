"""Comparing agents."""
