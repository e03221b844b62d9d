"""What the coordinator and its clients exchange: messages, weights, configuration and keys."""
