# Randomised signals through a receiver and the tuner. The SNR is true, in the signal's own band.
signals: air
classes: [BPSK, QPSK, 8PSK, QAM16, QAM64, 2FSK, GMSK, 4FSK, OOK, OFDM,
          AM, SSB, NBFM, WBFM, carrier, noise, unknown, CSS, MFSK]
frame_length: 1024
snr_db: [0, 46]
