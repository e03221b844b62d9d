"""Training loops, data sampling, optimisers, checkpoints and metrics."""
