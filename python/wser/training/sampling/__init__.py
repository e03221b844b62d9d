"""Sources of training data: generated frames, dataset files and wideband scenes."""
