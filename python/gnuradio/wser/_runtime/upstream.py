"""What the blocks before a running block imply about its input's tags."""

import itertools
import math
from typing import Any, NamedTuple

from gnuradio.wser.tags import RX_RATE
from gnuradio.wser.wser_python import list_upstream_blocks

_RADIO_SOURCES = {"source", "usrp_source"}  # the names of gr-soapy's and gr-uhd's blocks
_SAMPLE_EXACT_SOURCES = {
    "dataset_source",
    "emission_selector",
    "file_meta_source",
    "recording_source",
    "signal_source",
}
_TAG_WRITERS = {"emission_selector", "tuner"}  # their `rx_rate` and `rx_freq` describe their output
_FREQUENCY_SHIFTERS = ("freq_xlating_fir_filter", "rotator_cc")  # prefixes of block names


class Upstream(NamedTuple):
    is_radio: bool | None = None  # None if the source block is of an unknown type
    resampling_ratio: float = 1  # the input's sample rate over the rate in its `rx_rate` tags
    is_shifted: bool = False  # in frequency

    def is_tag_valid(self, key: str) -> bool:
        """Return whether `rx_rate` or `rx_freq` still holds: stock blocks forward it unchanged."""
        return math.isclose(self.resampling_ratio, 1) if key == RX_RATE else not self.is_shifted


def inspect_upstream(gateway: Any) -> Upstream:
    """Follow the first inputs from a block's `gateway` to the source of its stream."""
    blocks = list_upstream_blocks(gateway)
    source_names = (name for name, _ in blocks if name in _RADIO_SOURCES | _SAMPLE_EXACT_SOURCES)
    source_name = next(source_names, None)
    forwarders = list(itertools.takewhile(lambda block: block[0] not in _TAG_WRITERS, blocks))
    return Upstream(
        is_radio=None if source_name is None else source_name in _RADIO_SOURCES,
        resampling_ratio=math.prod(relative_rate for _, relative_rate in forwarders),
        is_shifted=any(name.startswith(_FREQUENCY_SHIFTERS) for name, _ in forwarders),
    )
