# The RML22 dataset. Its SNR labels are about 7 dB below the true SNR.
signals: rml22
classes: [BPSK, QPSK, 8PSK, PAM4, QAM16, QAM64, GFSK, CPFSK, WBFM, AM-DSB]
frame_length: 128
snr_db: [-20, 20]
