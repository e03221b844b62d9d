"""Modulators and channels, batched in torch, and the sources that turn them into frames."""
