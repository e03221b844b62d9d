id: wser_emission_selector
label: Emission Selector
category: '[WSER]'
flags: [python]

parameters:
- id: sample_rate
  label: Sample rate (Hz)
  dtype: real
  default: samp_rate
- id: label
  label: Label
  dtype: string
  default: WBFM
  options: [WBFM, NBFM, AM, SSB, fm, am, fsk, psk, qam, ook, ofdm]
- id: output_rate
  label: Output rate (Hz)
  dtype: real
  default: 240e3
- id: centre_hz
  label: Centre frequency (Hz)
  dtype: raw
  default: None
  hide: part
- id: delay_s
  label: Delay (s)
  dtype: raw
  default: None
  hide: part
- id: pad
  label: Pad
  dtype: bool
  default: 'True'
  hide: part

inputs:
- domain: stream
  dtype: complex
- domain: message
  id: emissions
- domain: message
  id: freq
  optional: true

outputs:
- domain: stream
  dtype: complex
  optional: true
- domain: message
  id: pdus
  optional: true

asserts:
- ${ 0 < sample_rate < float('inf') }
- ${ centre_hz is None or abs(centre_hz) < float('inf') }
- ${ len(label.strip()) > 0 }
- ${ 0 < output_rate <= 100 * sample_rate }
- ${ delay_s is None or 0 <= delay_s <= 60 }

templates:
  imports: from gnuradio import wser
  make: wser.emission_selector(sample_rate=${sample_rate}, label=${label}, output_rate=${output_rate}, centre_hz=${centre_hz}, delay_s=${delay_s}, pad=${pad})
  callbacks:
  - set_sample_rate(${sample_rate})
  - set_centre_hz(${centre_hz})
  - set_label(${label})

documentation: |-
  Down-converts a recognised signal for a demodulator, from its start. It outputs one emission until that ends. Of several detected at once, it selects the strongest.

  Input: the same stream as the Recognizer's. Its rx_freq and rx_rate tags are followed.

  emissions: from that Recognizer.

  freq (optional): as for the Recognizer.

  Output (optional): the emission, centred and filtered, at the input's level and exactly Output rate. Its first sample is tagged emission (the dict), rx_rate and, where known, rx_freq. Nothing is sent between emissions.

  pdus (optional): the same samples, as one PDU for each emission. Its metadata has the emission's keys, sample_rate, pdu_num and, where known, rx_freq. An emission over 1,048,576 samples is split, and final is true in its last PDU.

  Sample rate (Hz): of the input.

  Label: a label such as WBFM, or a family such as fsk, in any letter case.

  Output rate (Hz): what the demodulator expects. At most 74% of it is passed, so give at least 1.35 times the signal's width.

  Centre frequency (Hz): as for the Recognizer. It is used for the rx_freq tag.

  Delay (s): how far the output lags the input, from 0 to 60. None waits long enough to stop exactly where an emission ends. With less, noise may follow it.

  Pad: include about 30 ms before and after each emission, which decoders need to measure the noise and to end a packet.

file_format: 1
