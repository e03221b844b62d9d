# The second stage of the shipped `wsernet`. Its targets come from `lite`, so the hard classes can
# be oversampled without biasing the decisions.
base: wsernet
start: wsernet
teacher: lite
emphasis: [QPSK, 8PSK, QAM16, QAM64]
frames: 2_300_000
learning_rate: 0.01
error_scale: 25
stranger_share: 0.05
validation_frames: 40_000
