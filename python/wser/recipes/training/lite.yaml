# The shipped `lite`.
network: lite
data:
  base: rml22
  snr_db: [-6, 14]
  unfaded_share: 0.04
frames: 5_000_000
batch: 512
learning_rate: 0.01
stranger_share: 0.06
validation_frames: 100_000
measure_fp16: true
