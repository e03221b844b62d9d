id: wser_classifier
label: Classifier (WSRNet)
category: '[WSER]'
flags: [python]

parameters:
- id: model
  label: Model
  dtype: string
  default: wsernet
  options: [wsernet, lite, air]
- id: window
  label: Window (frames)
  dtype: int
  default: '32'
- id: device
  label: Device
  dtype: string
  default: auto
  options: [auto, cpu, cuda]
  hide: part
- id: precision
  label: Precision
  dtype: enum
  default: auto
  options: [auto, fp32, fp16, int8]
  hide: part
- id: threads
  label: CPU threads
  dtype: int
  default: '0'
  hide: part
- id: frame_length
  label: Frame length
  dtype: int
  default: '0'
  hide: ${ 'none' if frame_length else 'part' }
- id: classes
  label: Classes
  dtype: int
  default: '0'
  hide: ${ 'none' if classes else 'part' }

inputs:
- domain: stream
  dtype: complex
  vlen: ${ frame_length or (1024 if model.lower() == 'air' else 128) }
- domain: message
  id: model
  optional: true

outputs:
- domain: message
  id: decisions
  optional: true
- domain: stream
  label: probs
  dtype: float
  vlen: ${ classes or (19 if model.lower() == 'air' else 10) }
  optional: true

asserts:
- ${ 1 <= window <= 65536 }
- ${ 0 <= classes <= 1000 }
- ${ len(model) > 0 }
- ${ device.partition(':')[0] in ('auto', 'cpu', 'cuda') }
- ${ (device[:4], precision) not in (('cpu', 'fp16'), ('cuda', 'int8')) }
- ${ 0 <= threads <= 1024 }
- ${ 0 <= frame_length <= 65536 }

templates:
  imports: from gnuradio import wser
  make: wser.classifier(model=${model}, device=${device}, precision='${precision}', threads=${threads}, window=${window}, frame_length=${frame_length} or None)
  callbacks:
  - set_window(${window})

documentation: |-
  Classifies the modulation of one centred signal.

  Input: frames from a Framer or an Enhancer, at any scale. After an Enhancer it does not enhance again, and it stops the flowgraph if that runs another model.

  model (optional): a dict with the path of a model file that has the same classes, as Federated Sync sends. It is swapped in between two batches. After an Enhancer, the Classifier swaps at the frame where the Enhancer does, so connect that one too.

  decisions: a dict for each window, with the keys label, confidence (0 to 1), probabilities (by class), first_frame, frames and skipped (frames that the Framer dropped). The label is a class, a family such as psk where the class is uncertain, or unknown. Noise and untuned captures give unknown, and one hint in the log.

  probs (optional): each frame's probabilities, in the model's order of classes, with the input's tags. They are all equal for a frame that is all zero, or holds a NaN or an infinity.

  Model: wsernet, lite, air, or the path of a model file or an ONNX file. For a radio or a recording use air, after a Tuner and a Framer of 1024. wsernet and lite take a Framer of 128, and are trained on RML22's ten modulations at 2 samples a symbol only. lite is the faster and more accurate, and has no Enhancer.

  Window (frames): how many frames are fused into a decision, from 1 to 65536. A window also ends at an rx_freq or rx_rate tag, and at the end of the stream.

  Device: auto (a GPU if there is one), cpu, cuda or cuda:N.

  Precision: fp32, fp16 (GPU), int8 (CPU), or auto: the fastest that the model's file records as within 0.3 points of fp32.

  CPU threads: the maximum number; 0 for every core, up to 8.

  Frame length, Classes: the sizes of the input and of probs. 0 follows a shipped model; for a model file, 0 means 128 and 10.

file_format: 1
