"""Test scenes from numpy and scipy modulators that share no code with the training generator."""
