# The first stage of the shipped `wsernet`.
network: wsernet
data:
  base: rml22
  snr_db: [-6, 14]
  unfaded_share: 0.04
frames: 3_000_000
folded: true
error_scale: 10
stranger_share: 0.1
measure_fp16: true
