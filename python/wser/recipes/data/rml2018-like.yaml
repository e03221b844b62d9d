# A look-alike of RML2018.01a, whose generator is not public: its classes and shape, true SNR,
# and a channel of our own choosing.
signals: rml2018
classes: [OOK, 4ASK, 8ASK, BPSK, QPSK, 8PSK, 16PSK, 32PSK, 16APSK, 32APSK, 64APSK, 128APSK,
          16QAM, 32QAM, 64QAM, 128QAM, 256QAM, AM-SSB-WC, AM-SSB-SC, AM-DSB-WC, AM-DSB-SC,
          FM, GMSK, OQPSK]
frame_length: 1024
snr_db: [-20, 30]
frames_per_cell: 4096
sample_rate: 200_000
samples_per_symbol: 8
channel:
  fading: false
  carrier_offset_hz: 20
  clock_offset_ppm: 100
  free_timing: true
  phase_walk: false
  true_snr: true
