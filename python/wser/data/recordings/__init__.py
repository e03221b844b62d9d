"""Recordings as users have them: SigMF, WAV, arrays and raw files, compressed or piped."""

from wser.data.recordings.opening import open_recording, read_piped_recording
from wser.data.recordings.parameters import ReadOptions
from wser.data.recordings.recording import Recording
from wser.data.recordings.stream import SampleStream, is_stream

__all__ = [
    "ReadOptions",
    "Recording",
    "SampleStream",
    "is_stream",
    "open_recording",
    "read_piped_recording",
]
