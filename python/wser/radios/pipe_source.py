"""Raw samples from a pipe, as a radio that its writer paces."""

import numpy as np

from wser.data.recordings import SampleStream
from wser.radios.radio import READ_TIMEOUT_S, RadioError, SampleChunk, StreamDiscontinuity


class PipeSource:
    open_timeout_s: float = READ_TIMEOUT_S

    def __init__(self, stream: SampleStream) -> None:
        self._stream = stream
        self._discontinuity: StreamDiscontinuity | None = StreamDiscontinuity(
            stream.sample_rate, stream.centre_hz, reports_overflows=False
        )

    def read(self, timeout_s: float) -> SampleChunk:
        """Return an empty chunk after `timeout_s`: a writer that pauses has not disconnected."""
        samples = self._stream.read(timeout_s)
        discontinuity, self._discontinuity = self._discontinuity, None
        return SampleChunk(np.empty(0, np.complex64) if samples is None else samples, discontinuity)

    def tune(self, centre_hz: float) -> None:
        raise RadioError("a pipe cannot be tuned")

    def close(self) -> None:
        self._stream.close()
