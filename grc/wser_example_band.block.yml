id: wser_example_band
label: Example Band
category: '[WSER]'
flags: [python]

parameters:
- id: repeat
  label: Repeat
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']

outputs:
- domain: stream
  dtype: complex

templates:
  imports: |-
    from gnuradio import wser
    from wser.live.example import example_recording
  make: wser.recording_source(path=example_recording(), repeat=${repeat})

documentation: |-
  Replaces a radio: plays six generated seconds of a busy band, with an FM station and six other signals. Add a Throttle to play it in real time. The first run makes the recording, and keeps it in ~/.cache/wser.

  Output: complex samples at 1.2 MS/s around 100 MHz, tagged rx_rate and rx_freq.

  Repeat: start again at the end.

file_format: 1
