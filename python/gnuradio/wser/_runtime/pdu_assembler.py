"""The Emission Selector's output as PDUs."""

from collections.abc import Callable

import numpy as np
import pmt
from gnuradio.wser.messages import to_pmt
from gnuradio.wser.tags import RX_FREQ

from wser.dsp.tuner import Samples
from wser.emissions.schema import Emission
from wser.live.selection import EmissionEnd, EmissionStart

MAX_PDU_LENGTH = 2**20  # samples; a longer emission is split


class PduAssembler:
    def __init__(self, sample_rate: float, publish: Callable[[object], None]) -> None:
        self._sample_rate, self._publish = sample_rate, publish
        self._chunks: list[Samples] = []
        self._sample_count = self._pdu_count = 0

    def add_part(self, part: EmissionStart | Samples | EmissionEnd) -> None:
        if isinstance(part, EmissionStart):
            self._start = part
        elif isinstance(part, EmissionEnd):
            if self._sample_count:
                self._publish_pdu(part.emission, is_last=True)
        else:
            self._chunks.append(part)
            self._sample_count += len(part)
            while self._sample_count > MAX_PDU_LENGTH:
                self._publish_pdu(self._start.emission, is_last=False)

    def _publish_pdu(self, emission: Emission, is_last: bool) -> None:
        samples, rest = np.split(np.concatenate(self._chunks), [MAX_PDU_LENGTH])
        self._chunks, self._sample_count = [rest], len(rest)
        metadata = {
            **emission,
            "final": is_last,
            "sample_rate": self._sample_rate,
            "pdu_num": pmt.from_uint64(self._pdu_count),
        }
        if self._start.centre_hz is not None:
            metadata[RX_FREQ] = float(self._start.centre_hz)
        self._publish(
            pmt.cons(to_pmt(metadata), pmt.init_c32vector(len(samples), samples.tolist()))
        )
        self._pdu_count += 1
