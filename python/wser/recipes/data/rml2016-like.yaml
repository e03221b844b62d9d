# A look-alike of RML2016.10a, not that dataset: the SNR is true, and AM-SSB holds a signal.
signals: rml2016
classes: [8PSK, AM-DSB, AM-SSB, BPSK, CPFSK, GFSK, PAM4, QAM16, QAM64, QPSK, WBFM]
frame_length: 128
snr_db: [-20, 18]
frames_per_cell: 1000
split: [70, 10, 20]
sample_rate: 200_000
samples_per_symbol: 8
channel:
  doppler_hz: 1
  path_delays_us: [0, 4.5, 8.5]
  path_gains_db: [0, -1.94, -10.46]
  rician_k: 4
  carrier_offset_hz: 500
  clock_offset_ppm: 250
  free_timing: true
  phase_walk: false
  true_snr: true
