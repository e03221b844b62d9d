# The fourth stage of the shipped `wsernet`: longer, and with less weight on denoising.
base: wsernet-distil
emphasis: [QPSK, 8PSK, QAM16, QAM64, WBFM, AM-DSB]
frames: 4_800_000
batch: 384
learning_rate: 0.008
error_scale: 10
validation_frames: 20_000
measure_fp16: false
seed: 1
