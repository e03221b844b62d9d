"""Networks, their registry and the model file."""
