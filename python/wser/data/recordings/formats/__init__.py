"""One header parser for each file format."""
