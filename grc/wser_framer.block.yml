id: wser_framer
label: Framer
category: '[WSER]'
flags: [python]

parameters:
- id: frame_length
  label: Frame length
  dtype: int
  default: '128'
- id: realtime
  label: Real time
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: centre_hz
  label: Centre frequency (Hz)
  dtype: raw
  default: None
  hide: part

inputs:
- domain: stream
  dtype: complex
- domain: message
  id: freq
  optional: true

outputs:
- domain: stream
  dtype: complex
  vlen: ${ frame_length }

asserts:
- ${ 1 <= frame_length <= 65536 }
- ${ centre_hz is None or abs(centre_hz) < float('inf') }

templates:
  imports: from gnuradio import wser
  make: wser.framer(frame_length=${frame_length}, realtime=${realtime}, centre_hz=${centre_hz})
  callbacks:
  - set_centre_hz(${centre_hz})

documentation: |-
  Splits a complex stream into frames for the Enhancer and the Classifier. No frame spans a retune or an overflow.

  Input: complex samples at any scale. An rx_freq, rx_rate or rx_time tag starts a new frame: the partial frame before it is dropped, and its tags move to the next frame.

  freq (optional): a frequency in Hz, as a number, a (freq . Hz) pair or a dict with the key freq. Starts a new frame and tags it with rx_freq.

  Output: vectors of Frame length samples. Each tag lands on the frame that holds its sample. An incomplete frame at the end of the stream is dropped.

  Frame length: samples in a frame, from 1 to 65536. It must equal the model's frame length.

  Real time: when the next block falls behind, drop whole frames instead of stalling the radio. The next frame gets a tag "skipped" with their number, and their newest rx_freq, rx_rate and rx_time tags, unchanged. Choose No for a file, or most of it will be skipped.

  Centre frequency (Hz): for a radio that does not tag its retunes, the variable that tunes it; otherwise None. A change acts like a freq message.

file_format: 1
