# About the shipped `detector`'s budget. `frames`, `batch` and `validation_frames` count scenes.
network: detector
scenes:
  base: air
frames: 160_000
batch: 16
learning_rate: 0.008
weight_decay: 0.02
validation_frames: 1000
