"""The inference engine, for CPUs and GPUs."""
