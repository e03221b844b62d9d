"""The optimiser configuration, and the optimisers that it selects."""
