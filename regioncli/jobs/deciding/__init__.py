"""Decisions and limits: which refined results are used, and which items stay as given."""
