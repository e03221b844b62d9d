"""Behaviour of the RML22 authors' generator that is not in their table of parameters."""

FADING_GAIN = 10 ** (6.7 / 20)  # it does not normalise its fading
FREQUENCY_STEP_HZ = 0.01  # of the carrier's random walk, in each sample
FIRST_SAMPLE = 1000  # the samples of a stream before this index are discarded
_DEFAULT_STREAM_LENGTH = 14_800
_STREAM_LENGTHS = {
    "QPSK": 7_400,
    "8PSK": 4_933,
    "PAM4": 7_400,
    "QAM16": 3_700,
    "QAM64": 2_467,
    "WBFM": 7_400,
    "AM-DSB": 5_034,
}


def get_stream_length(label: str) -> int:
    """Return the length of a modulated stream of 7,400 bits or audio samples, in samples."""
    return _STREAM_LENGTHS.get(label, _DEFAULT_STREAM_LENGTH)
