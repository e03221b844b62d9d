# The classifier alone, for a --dataset that has no clean frames, such as the public ones.
network: wsrnet
frames: 1_000_000
folded: true
