"""Clips with their ground truth. Each renders any of its frames."""
