id: wser_recognizer
label: Recognizer
category: '[WSER]'
flags: [python]

parameters:
- id: sample_rate
  label: Sample rate (Hz)
  dtype: real
  default: samp_rate
- id: centre_hz
  label: Centre frequency (Hz)
  dtype: raw
  default: None
- id: realtime
  label: Real time
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: label_filter
  label: Label filter
  dtype: string
  default: ''
  hide: ${ 'none' if label_filter else 'part' }
- id: min_snr_db
  label: Min SNR (dB)
  dtype: raw
  default: None
  hide: ${ 'part' if min_snr_db is None else 'none' }
- id: min_confidence
  label: Min confidence
  dtype: real
  default: '0'
  hide: ${ 'none' if min_confidence else 'part' }
- id: model
  label: Model
  dtype: string
  default: air
  options: [air]
- id: detector
  label: Detector
  dtype: string
  default: detector
  options: [detector]
  hide: part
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
  default: '1024'
  hide: part

inputs:
- domain: stream
  dtype: complex
- domain: message
  id: freq
  optional: true
- domain: message
  id: model
  optional: true

outputs:
- domain: message
  id: emissions
  optional: true
- domain: message
  id: status
  optional: true
- domain: stream
  label: frames
  dtype: complex
  vlen: ${ frame_length }
  optional: true

asserts:
- ${ 0 < sample_rate < float('inf') }
- ${ centre_hz is None or abs(centre_hz) < float('inf') }
- ${ min_snr_db is None or abs(min_snr_db) < float('inf') }
- ${ 0 <= min_confidence <= 1 }
- ${ model.lower() not in ('', 'wsernet', 'lite', 'detector') }
- ${ device.partition(':')[0] in ('auto', 'cpu', 'cuda') }
- ${ (device[:4], precision) not in (('cpu', 'fp16'), ('cuda', 'int8')) }
- ${ 0 <= threads <= 1024 }
- ${ 1 <= frame_length <= 65536 }

templates:
  imports: from gnuradio import wser
  make: wser.recognizer(sample_rate=${sample_rate}, centre_hz=${centre_hz}, model=${model}, realtime=${realtime}, device=${device}, precision='${precision}', threads=${threads}, label_filter=${label_filter}, min_snr_db=${min_snr_db}, min_confidence=${min_confidence}, detector=${detector})
  callbacks:
  - set_sample_rate(${sample_rate})
  - set_centre_hz(${centre_hz})
  - set_filter(${label_filter}, ${min_snr_db}, ${min_confidence})

documentation: |-
  Detects and classifies every signal in the band. Connect it directly to a radio or a Recording Source.

  Input: complex samples at any scale, with the converter's full scale at 1 for power_dbfs and the clipping warning. An rx_freq, rx_rate or rx_time tag ends every emission, and its value is followed. After a resampler the value of rx_rate is ignored, and after a Frequency Xlating FIR Filter or a Rotator that of rx_freq. After a radio's retune, the samples that may still be of the old frequency are discarded: 0.16 s at 2.4 MS/s.

  freq (optional): the radio's new frequency in Hz, as a number, a (freq . Hz) pair or a dict with the key freq. Connect here whatever retunes a USRP through its command port, because gr-uhd does not tag that.

  model (optional): a dict with the path of a model file like air, as Federated Sync sends. It is swapped in between two analysis windows.

  emissions: a dict when a signal is found, each second while it lasts, and when it ends, under one id. Keys: id, final (true in the last), start_s, duration_s, time_utc, f_low_hz and f_high_hz (from the centre), centre_hz (the radio frequency), label, family, confidence (0 to 1), snr_db and power_dbfs. time_utc and centre_hz are nil where unknown. symbol_rate_hz, deviation_hz, pulse_widths_s, system and system_confidence are nil in the first report, and where they do not apply or are in doubt. Noise gives none.

  status: a dict each second of the stream, with elapsed_s, skipped_s and clipped.

  frames (optional): the tuned frames that were classified. The first of each group is tagged emission (the dict above) and rx_freq (centre_hz, or the offset where that is unknown). In real time, frames that do not fit in the output buffer are dropped, and counted in a tag "skipped".

  Sample rate (Hz): of the input, until an rx_rate tag that has passed no resampler says otherwise.

  Centre frequency (Hz): the variable that tunes the radio, or None to rely on rx_freq tags. gr-soapy before 3.10.6 does not tag a retune.

  Real time: when behind, skip parts of the stream instead of stalling the radio, and warn if samples stop. Choose No for a file: the result is then that of wser classify.

  Label filter: the labels or families to report, with commas between them, such as OOK, fsk. Empty for all.

  Min SNR (dB): report only from this SNR up. With None, everything is reported but the weak steady lines that receivers make; with a number, those are reported too if they reach it.

  Min confidence: report only from this confidence up, 0 to 1.

  Model: air, or the path of a model fine-tuned from it.

  Detector: detector, or the path of a file from wser train detector.

  Device: auto (a GPU if there is one), cpu, cuda or cuda:N.

  Precision: fp32, fp16 (GPU), int8 (CPU), or auto: the fastest that costs no accuracy.

  CPU threads: how many analysis windows are processed in parallel; 0 for every core, up to 8.

  Frame length: the model's, which sizes the frames output. It is 1024 for air.

file_format: 1
