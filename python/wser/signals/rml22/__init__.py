"""RML22's waveform parameters and classes."""
