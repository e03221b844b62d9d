id: wser_dataset_sink
label: Dataset Sink
category: '[WSER]'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: dataset.h5
- id: frame_length
  label: Frame length
  dtype: int
  default: '128'
- id: clean
  label: Clean input
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: label
  label: Label
  dtype: string
  default: '""'
  hide: ${ 'none' if label else 'part' }
- id: recording
  label: Recording
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: overwrite
  label: Overwrite
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: ${ 'all' if recording else 'none' }
- id: model
  label: Tuned for model
  dtype: string
  default: '""'
  hide: ${ 'none' if model else 'part' }

inputs:
- domain: stream
  dtype: complex
  vlen: ${ frame_length }
- label: clean
  domain: stream
  dtype: complex
  vlen: ${ frame_length }
  hide: ${ not clean }

asserts:
- ${ len(path) > 0 }
- ${ 1 <= frame_length <= 65536 }

templates:
  imports: from gnuradio import wser
  make: wser.dataset_sink(path=${path}, frame_length=${frame_length}, clean=${clean}, label=${label}, recording=${recording}, overwrite=${overwrite} and not ${recording}, model=${model})
  callbacks:
  - set_label(${label})

documentation: |-
  Writes labelled frames to an HDF5 dataset, for wser train, wser evaluate and the Dataset Source. The frames of each class and SNR are split 72/8/20 into train, validation and test.

  Input: frames from a Framer. A label tag (a class's name) and an snr_db tag (a number) hold until the next. Frames without an SNR get NaN.

  clean: the same frames before the noise, which training an Enhancer needs.

  File: the dataset to write.

  Frame length: that of the Framer.

  Label: the class of frames that have no label tag. Changing it while running labels the frames from then on.

  Recording: Yes writes the frames as they arrive, and keeps them even if the flowgraph is killed. It never replaces a file. No, for a stream that ends by itself, makes the file appear only when the stream has ended.

  Overwrite: replace an older file, once the new one is complete.

  Tuned for model: after a Tuner, its model, so that a model trained on the file expects the same tuning.

file_format: 1
