id: wser_emission_sink
label: Emission Sink
category: '[WSER]'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: emissions.jsonl
- id: interval_s
  label: Update interval (s)
  dtype: real
  default: '0'
  hide: ${ 'all' if path.lower().endswith('.sigmf-meta') else 'part' }
- id: sample_rate
  label: Sample rate (Hz)
  dtype: real
  default: '0'
  hide: ${ 'none' if path.lower().endswith('.sigmf-meta') else 'all' }
- id: frame_length
  label: Frame length
  dtype: int
  default: '0'
  hide: ${ 'part' if path.lower().endswith('.sigmf-meta') else 'all' }

inputs:
- domain: message
  id: emissions
  optional: true
- domain: message
  id: decisions
  optional: true

asserts:
- ${ len(path) > 0 }
- ${ not path.lower().endswith(('.sigmf', '.sigmf-data')) }
- ${ min(interval_s, sample_rate, frame_length) >= 0 }

templates:
  imports: from gnuradio import wser
  make: wser.emission_sink(path=${path}, sample_rate=${sample_rate} or None, frame_length=${frame_length} or None, interval_s=${interval_s})

documentation: |-
  Writes emissions or decisions as they arrive, and keeps the file's existing content.

  emissions: from a Recognizer. When the flowgraph stops, every open emission gets a line with final true.

  decisions: from a Classifier.

  File: a name that ends in .sigmf-meta gets SigMF annotations, one for each emission, counted from the stream's first sample. Any other gets a line of JSON for each message, appended.

  Update interval (s): the minimum time between lines for an open emission whose label is unchanged. 0 writes every report; 60 suits an overnight run.

  Sample rate (Hz): for a .sigmf-meta file that is new or does not specify it. A new one describes cf32_le samples, which a File Sink on the same stream writes to the .sigmf-data file.

  Frame length: to annotate decisions, that of a Framer fed straight from the recording.

file_format: 1
