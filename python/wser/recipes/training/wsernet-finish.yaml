# The third stage of the shipped `wsernet`: balanced classes again, and more outliers.
base: wsernet-distil
emphasis: []
frames: 150_000
learning_rate: 0.002
stranger_share: 0.2
validation_frames: 20_000
