"""`wser bench`: each feature against its baseline, with interleaved timings in one run."""
