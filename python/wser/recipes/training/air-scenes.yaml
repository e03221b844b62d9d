# Continues `air`, mostly on frames cut from scenes at the shipped detector's boxes.
network: airnet
start: air
data:
  base: air
scenes:
  base: air
frames: 800_000
learning_rate: 0.006
measure_fp16: true
