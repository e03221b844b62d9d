"""A client: local training, its labelled frames, and its persistent state."""
