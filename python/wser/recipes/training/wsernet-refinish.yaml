# The last stage of the shipped `wsernet`.
base: wsernet-finish
frames: 250_000
learning_rate: 0.001
error_scale: 5
stranger_share: 0.08
round_for_int8: true
seed: 2
