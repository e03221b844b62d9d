"""The flowgraphs of `wser bench` and `wser demo`."""
