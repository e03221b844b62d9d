"""Base classes and scheduler support that several blocks share."""
