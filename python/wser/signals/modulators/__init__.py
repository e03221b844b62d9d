"""Modulators. All use the primitives of `constellations`, `pulses` and `wser.signals.waveforms`.

`radioml` has the RadioML datasets' fixed-parameter modulators, which stream. The others randomise
their parameters for each row. They take `band`, the bandwidth in cycles a sample as [count, 1],
and return complex64 [count, length], centred, with a power of about 1 while the signal is on.
"""
