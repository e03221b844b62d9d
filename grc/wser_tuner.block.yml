id: wser_tuner
label: Tuner
category: '[WSER]'
flags: [python]

parameters:
- id: sample_rate
  label: Sample rate (Hz)
  dtype: real
  default: samp_rate
- id: low_hz
  label: Low edge (Hz)
  dtype: real
  default: -samp_rate / 20
- id: high_hz
  label: High edge (Hz)
  dtype: real
  default: samp_rate / 20
- id: model
  label: Model
  dtype: string
  default: air
  options: [air, wsernet, lite]

inputs:
- domain: stream
  dtype: complex

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ -sample_rate / 2 <= low_hz < high_hz <= sample_rate / 2 }
- ${ high_hz - low_hz >= sample_rate / 30000 }
- ${ len(model) > 0 }

templates:
  imports: from gnuradio import wser
  make: wser.tuner(sample_rate=${sample_rate}, band=(${low_hz}, ${high_hz}), model=${model})
  callbacks:
  - set_sample_rate(${sample_rate})
  - set_band((${low_hz}, ${high_hz}))

documentation: |-
  A digital down-converter: shifts one band of a capture to 0 Hz, filters it, and resamples it as a model expects. It does not tune the radio. Follow it with a Framer (1024 for air) and a Classifier of the same model.

  Input: complex samples at any scale. NaNs and infinities count as zeros. An rx_freq or rx_rate tag restarts the tuner.

  Output: the band around 0 Hz; for air, at about twice its width in samples a second. Each tuning starts with an rx_rate tag, and an rx_freq tag if the input had one; both describe the output. Other tags pass through at their own time. At a retune and at the end of the stream, the model's last frame is zero-padded.

  Sample rate (Hz): of the input. An rx_rate tag that disagrees is logged, not followed.

  Low edge, High edge (Hz): where the signal's spectrum meets the noise, from the centre of the capture. While running, a band that does not fit the sample rate is logged, and the last tuning stays.

  Model: air, wsernet, or the path of a model file.

file_format: 1
