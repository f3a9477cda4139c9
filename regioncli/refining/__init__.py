"""Refining rough masks."""
