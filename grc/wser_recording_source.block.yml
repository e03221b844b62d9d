id: wser_recording_source
label: Recording Source
category: '[WSER]'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_open
- id: repeat
  label: Repeat
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: sample_rate
  label: Sample rate (Hz)
  dtype: real
  default: '0'
  hide: ${ 'none' if sample_rate else 'part' }
- id: sample_format
  label: Sample format
  dtype: enum
  default: None
  options: [None, "'cu8'", "'cs8'", "'cs16'", "'cf32'"]
  option_labels: [From the file, cu8, cs8, cs16, cf32]
  hide: ${ 'part' if sample_format == 'None' else 'none' }
- id: channel
  label: Channel
  dtype: raw
  default: None
  hide: part

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ sample_rate >= 0 }

templates:
  imports: from gnuradio import wser
  make: wser.recording_source(path=${path} or wser.SAMPLE_RECORDING, sample_rate=${sample_rate} or None, sample_format=${sample_format}, repeat=${repeat}, channel=${channel})

documentation: |-
  Plays a SigMF, WAV, File Meta Sink, sdriq, array or raw recording, compressed or not, as fast as it is read. Add a Throttle to watch it in real time.

  Output: complex samples, with an integer format's full scale at 1. A real-valued file gets a Q of 0. The first sample is tagged rx_rate and, if the file has them, rx_freq and rx_time; later retunes and gaps are tagged too.

  File: the recording. Left empty, a short one that comes with gr-wser: QPSK from 24 to 36 kHz, and CPFSK from -37 to -23 kHz. To give other blocks the file's rate, add a Python Snippet (Main - After Init) that says self.set_samp_rate(self.ID.sample_rate()), with this block's ID.

  Repeat: start again at the end, with the tags of the start.

  Sample rate (Hz): 0 takes it from the file's header or name.

  Sample format: for a raw file whose extension does not specify it. Bytes that contradict the format are refused.

  Channel: of a multi-channel recording, from 0. None takes the first, or both channels of a stereo WAV as I and Q.

file_format: 1
