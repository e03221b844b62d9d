id: wser_enhancer
label: Enhancer (WSENet)
category: '[WSER]'
flags: [python]

parameters:
- id: model
  label: Model
  dtype: string
  default: wsernet
  options: [wsernet]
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

inputs:
- domain: stream
  dtype: complex
  vlen: ${ frame_length or 128 }
- domain: message
  id: model
  optional: true

outputs:
- domain: stream
  dtype: complex
  vlen: ${ frame_length or 128 }

asserts:
- ${ model.lower() != 'air' }
- ${ len(model) > 0 }
- ${ device.partition(':')[0] in ('auto', 'cpu', 'cuda') }
- ${ (device[:4], precision) not in (('cpu', 'fp16'), ('cuda', 'int8')) }
- ${ 0 <= threads <= 1024 }
- ${ 0 <= frame_length <= 65536 }

templates:
  imports: from gnuradio import wser
  make: wser.enhancer(model=${model}, device=${device}, precision='${precision}', threads=${threads}, frame_length=${frame_length} or 128)

documentation: |-
  Removes noise from frames with a learned denoiser.

  Input: frames from a Framer, at any scale. wsernet expects one centred signal at 2 samples a symbol, in frames of 128.

  Output: the denoised frames, at the input's scale. A frame that is all zero, or holds a NaN or an infinity, becomes zeros. Tags pass through. The first frame is tagged "enhanced_by" with the hash of the weights, so a Classifier after this block does not enhance again.

  model (optional): a dict with the path of a model file, as Federated Sync sends. It is swapped in between two batches, and a downstream Classifier follows at the same frame.

  Model: wsernet, or the path of a model file that has an enhancer. air has none.

  Device: auto (a GPU if there is one), cpu, cuda or cuda:N.

  Precision: fp32, fp16 (GPU), int8 (CPU), or auto: the fastest that the model's file records as within 0.3 points of fp32.

  CPU threads: the maximum number; 0 for every core, up to 8.

  Frame length: 0 for 128. Set it only for a model file with another length.

file_format: 1
