"""Trains the shipped weights, calling the product's own feature code."""
