"""The coordinator: the round loop, update validation, membership and persistent state."""
