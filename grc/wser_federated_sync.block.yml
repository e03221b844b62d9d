id: wser_federated_sync
label: Federated Sync
category: '[WSER]'
flags: [python]

parameters:
- id: invitation
  label: Invitation
  dtype: file_open
  default: sensor.invitation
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
- id: frames_per_class
  label: Frames per class
  dtype: int
  default: '500'
  hide: part
- id: min_frames
  label: Frames to start
  dtype: int
  default: '200'
  hide: part
- id: state
  label: State directory
  dtype: string
  default: '""'
  hide: part
- id: host
  label: Host coordinator
  dtype: string
  default: '""'
  hide: ${ 'none' if host else 'part' }
- id: listen
  label: Listen on
  dtype: string
  default: '""'
  hide: ${ 'part' if host else 'all' }
- id: share_features
  label: Share features
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: ${ 'none' if share_features else 'part' }
- id: device
  label: Device
  dtype: string
  default: auto
  options: [auto, cpu, cuda]
  hide: part
- id: threads
  label: CPU threads
  dtype: int
  default: '1'
  hide: part

inputs:
- domain: stream
  dtype: complex
  vlen: ${ frame_length }
- label: clean
  domain: stream
  dtype: complex
  vlen: ${ frame_length }
  hide: ${ not clean }

outputs:
- domain: message
  id: model
  optional: true
- domain: message
  id: status
  optional: true

asserts:
- ${ len(invitation) > 0 }
- ${ 1 <= frame_length <= 65536 }
- ${ frames_per_class >= 1 }
- ${ min_frames >= 2 }
- ${ device.partition(':')[0] in ('auto', 'cpu', 'cuda') }
- ${ 0 <= threads <= 1024 }

templates:
  imports: from gnuradio import wser
  make: wser.federated_sync(invitation=${invitation}, clean=${clean}, label=${label}, frames_per_class=${frames_per_class}, min_frames=${min_frames}, state=${state}, host=${host}, listen=${listen}, share_features=${share_features}, device=${device}, threads=${threads}, frame_length=${frame_length})
  callbacks:
  - set_label(${label})

documentation: |-
  Trains one model together with other sensors, without sending a sample. Training runs in a process of its own, at low priority, and never blocks the stream.

  Input: frames as the model gets them: from a Framer (not an Enhancer), or from a Band Plan Labeller. A label tag (a class's name) holds until the next. Frames without a label, or of a class that the model lacks, are not kept. The block leaves the federation when the stream ends.

  clean: the same frames before the noise. Without them the enhancer is not trained here.

  model: a dict with the keys path and round, for each global model, and for the stored one at the start. Connect it to the model port of an Enhancer, a Classifier or a Recognizer.

  status: a dict with the keys state (starting, connecting, refused, collecting, waiting, training, preparing or failed), detail, round, frames and classes, whenever one changes.

  Invitation: this sensor's file from wser invite.

  Frame length: that of the federation's model: 128 for wsernet, 1024 for air.

  Label: the class of frames that have no label tag. Changing it while running labels the frames from then on, and an empty one stops the collecting.

  Frames per class: the maximum number kept in memory, as a reservoir sample of those received.

  Frames to start: how many are needed in all before this sensor trains. It gets the models meanwhile.

  State directory: where the latest model is kept. Empty means NAME.state, beside the invitation.

  Host coordinator: a directory from wser coordinator --prepare, to make this flowgraph the coordinator too.

  Listen on: HOST:PORT for the hosted coordinator. Empty means the directory's own setting.

  Share features: agree to send the feature vectors that FedeAMR-CFF needs. They derive from your frames.

  Device, CPU threads: for the training. 0 threads means every core, up to 8.

file_format: 1
