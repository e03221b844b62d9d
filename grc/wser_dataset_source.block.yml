id: wser_dataset_source
label: Dataset Source
category: '[WSER]'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_open
  default: dataset.h5
- id: frame_length
  label: Frame length
  dtype: int
  default: '128'
- id: split
  label: Split
  dtype: enum
  default: all
  options: [all, train, validation, test]
- id: snr_db
  label: SNR range (dB)
  dtype: raw
  default: None
  hide: ${ 'none' if snr_db else 'part' }
- id: classes
  label: Classes
  dtype: raw
  default: None
  hide: ${ 'none' if classes else 'part' }
- id: clean
  label: Clean output
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
- id: shuffle
  label: Shuffle
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: repeat
  label: Repeat
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']

outputs:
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
- ${ snr_db is None or (len(snr_db) == 2 and snr_db[0] <= snr_db[1]) }
- ${ not isinstance(classes, str) }

templates:
  imports: from gnuradio import wser
  make: wser.dataset_source(path=${path}, split='${split}', snr_db=${snr_db}, classes=${classes}, shuffle=${shuffle}, repeat=${repeat}, frame_length=${frame_length}, clean=${clean})

documentation: |-
  Streams a dataset as frames, as fast as they are read: our HDF5, an RML22 or RML2016 pickle, RML2018.01a's HDF5, or an .npz. Loading runs none of a file's code.

  Output: frames at the file's own scale, tagged label (the class's name) and snr_db wherever those change.

  clean: the same frames before the noise, if the file has them.

  Frame length: must be the file's, which wser inspect shows.

  Split: a file without stored splits gets a deterministic 72/8/20 split.

  SNR range (dB): (lowest, highest), or None for all.

  Classes: a list of names, such as ["BPSK", "QPSK"], or None for all.

  Shuffle: play in a random order, the same in every run.

  Repeat: start again at the end.

file_format: 1
