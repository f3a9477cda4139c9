"""Cleaning label maps."""
