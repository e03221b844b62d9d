id: wser_channel
label: RML22 Channel
category: '[WSER]'
flags: [python]

parameters:
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '10'
- id: sample_rate
  label: Sample rate
  dtype: real
  default: samp_rate
- id: noise
  label: Noise
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: ${ 'part' if noise else 'none' }
- id: fading
  label: ETU fading
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: doppler_hz
  label: Doppler (Hz)
  dtype: real
  default: '70'
  hide: ${ 'none' if fading else 'all' }
- id: carrier_offset_hz
  label: Carrier offset (Hz)
  dtype: real
  default: '0'
- id: clock_offset_ppm
  label: Clock offset (ppm)
  dtype: real
  default: '0'
- id: phase_noise_hz
  label: Phase noise (Hz)
  dtype: real
  default: '0'
- id: random_phase
  label: Random phase
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
- id: convention
  label: Convention
  dtype: enum
  default: "'true'"
  options: ["'true'", "'rml22'"]
  option_labels: [True SNR, RML22]
- id: draw_offsets
  label: Draw offsets
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: ${ 'none' if draw_offsets else 'part' }
- id: signal_power
  label: Signal power
  dtype: raw
  default: None
  hide: part
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part

inputs:
- domain: stream
  dtype: complex

outputs:
- label: noisy
  domain: stream
  dtype: complex
- label: clean
  domain: stream
  dtype: complex
  optional: true

asserts:
- ${ -100 <= snr_db <= 200 }
- ${ 1 <= sample_rate <= 1e9 }
- ${ not fading or 0 <= doppler_hz <= sample_rate / 2 }
- ${ abs(carrier_offset_hz) <= sample_rate / 2 }
- ${ abs(clock_offset_ppm) <= 1000 }
- ${ 0 <= phase_noise_hz <= sample_rate }
- ${ signal_power is None or signal_power > 0 }
- ${ 0 <= seed < 2**32 }

templates:
  imports: from gnuradio import wser
  make: |-
    wser.channel(
        snr_db=${snr_db}, sample_rate=${sample_rate}, noise=${noise}, fading=${fading},
        doppler_hz=${doppler_hz}, carrier_offset_hz=${carrier_offset_hz},
        clock_offset_ppm=${clock_offset_ppm}, phase_noise_hz=${phase_noise_hz},
        random_phase=${random_phase}, convention=${convention}, draw_offsets=${draw_offsets},
        signal_power=${signal_power}, seed=${seed})
  callbacks:
  - set_snr_db(${snr_db})
  - set_sample_rate(${sample_rate})
  - set_noise(${noise})
  - set_fading(${fading})
  - set_doppler_hz(${doppler_hz})
  - set_carrier_offset_hz(${carrier_offset_hz})
  - set_clock_offset_ppm(${clock_offset_ppm})
  - set_phase_noise_hz(${phase_noise_hz})
  - set_random_phase(${random_phase})
  - set_draw_offsets(${draw_offsets})
  - set_signal_power(${signal_power})

documentation: |-
  Passes any signal through ETU fading, clock, carrier and phase errors, and white noise. The numbers and switches can change while it runs; an offset of 0 is off.

  Input: complex samples at any scale. A label tag starts a new transmission, which gets a new channel. A set_snr_db tag sets the SNR from its sample on.

  noisy, clean: the signal with and without the noise, aligned sample for sample, at a mean gain of 1. Tags pass through, and an snr_db tag marks each change of SNR. The output trails the input by up to 0.1 s of samples.

  SNR (dB): the input's mean power over the noise's, in the whole sampled band. With fading, the instantaneous SNR varies around it.

  ETU fading: Rayleigh fading on nine paths, with delays up to 5 µs.

  Doppler (Hz): the largest Doppler shift. RML22 has 70.

  Carrier offset (Hz): RML22 draws it within ±500.

  Clock offset (ppm): resamples the signal, within ±1000. A positive one gives fewer samples than it takes.

  Phase noise (Hz): the oscillator's line width.

  Random phase: start each transmission at a random carrier phase.

  Convention: True SNR, or RML22 to make that dataset. RML22 fixes the noise power at 10^(-SNR/10) whatever the input, has a gain of 6.7 dB, and adds a phase walk that restarts every few thousand samples.

  Draw offsets: draw the carrier and clock offsets of each transmission within ± their values, instead of applying exactly those.

  Signal power: the power that the SNR refers to. None measures the input over about 130,000 samples, leaving out exact zeros, so there is no noise until the signal first starts.

  Seed: the same seed and input give the same output.

file_format: 1
