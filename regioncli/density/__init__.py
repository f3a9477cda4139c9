"""Density estimators: the engines under every method."""
