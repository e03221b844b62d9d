id: wser_iq_sink
label: I/Q Sink
category: '[WSER]'
flags: [python]

parameters:
- id: sample_rate
  label: Sample rate (Hz)
  dtype: real
  default: samp_rate
- id: directory
  label: Directory
  dtype: string
  default: bursts
- id: centre_hz
  label: Centre frequency (Hz)
  dtype: raw
  default: None
  hide: part
- id: max_duration_s
  label: Max duration (s)
  dtype: real
  default: '2'
- id: quota_mb
  label: Quota (MB)
  dtype: real
  default: '1000'

inputs:
- domain: stream
  dtype: complex
- domain: message
  id: emissions
- domain: message
  id: freq
  optional: true

outputs:
- domain: message
  id: emissions
  optional: true

asserts:
- ${ 0 < sample_rate < float('inf') }
- ${ centre_hz is None or abs(centre_hz) < float('inf') }
- ${ len(directory) > 0 }
- ${ 0 < max_duration_s < float('inf') }
- ${ quota_mb > 0 }

templates:
  imports: from gnuradio import wser
  make: wser.iq_sink(sample_rate=${sample_rate}, directory=${directory}, centre_hz=${centre_hz}, max_duration_s=${max_duration_s}, quota_mb=${quota_mb})
  callbacks:
  - set_sample_rate(${sample_rate})
  - set_centre_hz(${centre_hz})

documentation: |-
  Saves each emission's samples, tuned and padded, as a SigMF recording with its label. A slow or full disk never blocks the radio: emissions that cannot be saved are counted and logged.

  Input: the same stream as the Recognizer's. Its rx_freq and rx_rate tags are followed.

  emissions (in): from that Recognizer, whose filters decide what is saved.

  freq (optional): as for the Recognizer.

  emissions (out, optional): the same messages, with iq_path. Connect it to an Emission Sink for a log that links to the files.

  Sample rate (Hz): of the input.

  Directory: created if it is missing. Only one run can save in it at a time.

  Centre frequency (Hz): as for the Recognizer.

  Max duration (s): how much of the start of a long emission is saved.

  Quota (MB): the oldest files that this block or wser live wrote there are deleted to stay within it. Other files, and files that were changed, are never deleted.

file_format: 1
