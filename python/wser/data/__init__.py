"""Dataset files and recordings."""
