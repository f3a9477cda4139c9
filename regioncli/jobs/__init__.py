"""Batches: pair inputs, plan, run in parallel, resume."""
