"""Channel models and receiver impairments."""
