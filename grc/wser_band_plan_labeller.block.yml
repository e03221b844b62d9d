id: wser_band_plan_labeller
label: Band Plan Labeller
category: '[WSER]'
flags: [python]

parameters:
- id: path
  label: Band plan
  dtype: file_open
  default: band_plan.csv
- id: frame_length
  label: Frame length
  dtype: int
  default: '1024'
  hide: part

inputs:
- domain: stream
  dtype: complex
  vlen: ${ frame_length }

outputs:
- domain: stream
  dtype: complex
  vlen: ${ frame_length }

asserts:
- ${ len(path) > 0 }
- ${ 1 <= frame_length <= 65536 }

templates:
  imports: from gnuradio import wser
  make: wser.band_plan_labeller(path=${path}, frame_length=${frame_length})

documentation: |-
  Labels the Recognizer's frames by what you know to be in each band, for Federated Sync or a Dataset Sink.

  Input: the Recognizer's frames. Their rx_freq tag is the centre of their emission: a radio frequency where the Recognizer knows its centre frequency, and otherwise an offset in the capture.

  Output: the frames of emissions centred in a listed band, with a label tag. The others are dropped. Every emission in a band gets its label, so list only bands that hold one modulation.

  Band plan: a CSV file with a line for each band: low edge, high edge (Hz, as in 88M or 433.9e6) and label. A header row is optional, and a band under 10 kHz needs its unit. A # starts a comment, and bands may not overlap. For example:
    88M, 108M, WBFM
    118M, 137M, AM

  Frame length: that of the Recognizer's model.

file_format: 1
