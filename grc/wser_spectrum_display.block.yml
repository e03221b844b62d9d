id: wser_spectrum_display
label: Spectrum Display
category: '[WSER]'
flags: [python, need_qt_gui]

parameters:
- id: sample_rate
  label: Sample rate (Hz)
  dtype: real
  default: samp_rate
- id: centre_hz
  label: Centre frequency (Hz)
  dtype: raw
  default: None
- id: history_s
  label: History (s)
  dtype: real
  default: '10'
- id: title
  label: Title
  dtype: string
  default: '""'
  hide: ${ 'none' if title else 'part' }
- id: gui_hint
  label: GUI Hint
  dtype: gui_hint
  hide: part

inputs:
- domain: stream
  dtype: complex
- domain: message
  id: emissions
  optional: true
- domain: message
  id: freq
  optional: true

asserts:
- ${ 0 < sample_rate < float('inf') }
- ${ centre_hz is None or abs(centre_hz) < float('inf') }
- ${ 0 < history_s < float('inf') }

templates:
  imports: from gnuradio import wser
  make: |-
    wser.spectrum_display(sample_rate=${sample_rate}, centre_hz=${centre_hz}, history_s=${history_s}, title=${title})
    ${gui_hint() % ('self.%s.widget()' % id)}
  callbacks:
  - set_sample_rate(${sample_rate})
  - set_centre_hz(${centre_hz})

documentation: |-
  A waterfall, newest at the top, with a labelled box around each emission. Its colours adapt to the input's level. A retune or a rate change clears it.

  Input: the same stream as the Recognizer's. Its rx_freq and rx_rate tags are followed.

  emissions: from that Recognizer.

  freq (optional): as for the Recognizer.

  Sample rate (Hz): of the input.

  Centre frequency (Hz): the variable that tunes the radio, or None to rely on rx_freq tags. Without either, the axis shows offsets.

  History (s): the time from top to bottom.

  Title: shown above the waterfall.

  GUI Hint: row, column, row span, column span, as for the QT GUI sinks. The flowgraph's Generate Options must be QT GUI.

file_format: 1
