# `air` from single signals. The shipped model then had `air-scenes`.
network: airnet
data:
  base: air
frames: 4_000_000
measure_fp16: true
