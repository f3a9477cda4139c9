"""Following regions through frames."""
