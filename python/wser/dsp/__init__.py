"""Scaling and tuning, shared by training data and live use."""
