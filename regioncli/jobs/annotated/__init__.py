"""`refine` with annotation files on either side."""
