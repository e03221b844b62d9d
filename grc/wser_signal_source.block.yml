id: wser_signal_source
label: Signal Source
category: '[WSER]'
flags: [python]

parameters:
- id: modulation
  label: Modulation
  dtype: string
  default: QPSK
  options: [BPSK, QPSK, 8PSK, PAM4, QAM16, QAM64, GFSK, CPFSK, WBFM, AM-DSB, all]
- id: recipe
  label: Recipe
  dtype: string
  default: rml22
  options: [rml22, rml2016-like, rml2018-like]
- id: snr_db
  label: SNRs to sweep (dB)
  dtype: raw
  default: ()
  hide: ${ 'part' if snr_db == () else 'none' }
- id: samples
  label: Samples of each
  dtype: int
  default: '0'
  hide: ${ 'none' if samples else 'part' }
- id: burst_length
  label: Burst length
  dtype: int
  default: '0'
  hide: ${ 'none' if burst_length else 'part' }
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ len(modulation) > 0 }
- ${ recipe.lower() not in ('', 'air') }
- ${ samples > 0 or (samples == 0 and modulation.lower() != 'all' and ',' not in modulation) }
- ${ burst_length >= 0 }
- ${ 0 <= seed < 2**32 }

templates:
  imports: from gnuradio import wser
  make: wser.signal_source(modulation=${modulation}, recipe=${recipe}, snr_db=${snr_db}, samples=${samples}, burst_length=${burst_length}, seed=${seed})
  callbacks:
  - set_modulation(${modulation})

documentation: |-
  Sends the modulations of a data recipe with random messages, with no channel and no noise. It is not throttled.

  Output: complex samples at a power of about 1, at the recipe's rate: 30 kS/s and 2 samples a symbol for rml22, 200 kS/s and 8 for the look-alikes. Each burst starts with a label tag (the class's name) and an rx_time tag, at which a Framer starts a new frame.

  Modulation: a class of the recipe's signals; several, with commas between; or all. Changing it while running starts again with the new one.

  Recipe: rml22, rml2016-like, rml2018-like, or the path of a YAML recipe. It gives the classes, the rate, the pulse and the audio. Its channel is not applied.

  SNRs to sweep (dB): a list, such as range(-20, 21, 2). Each class is sent once for each, tagged set_snr_db, which an RML22 Channel obeys.

  Samples of each: of each class at each SNR. The stream ends after the last. 0 sends one class without end.

  Burst length: samples in each separate transmission, for which an RML22 Channel draws a new channel. 0 for one to each class and SNR. For a dataset, use a multiple of the frame length.

  Seed: the same seed gives the same samples.

file_format: 1
