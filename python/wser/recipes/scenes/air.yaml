# Wideband scenes through a receiver. The SNR is true, in each signal's own band.
lengths: [4096, 12288, 32768, 65536, 65536, 131072, 262144, 524288, 524288, 524288, 2097152]
snr_db: [1, 64]
