# Fine-tunes `air` on --dataset. Generated frames are mixed in, against forgetting.
network: airnet
start: air
data:
  base: air
frames: 100_000
learning_rate: 0.002
validation_frames: 6000
