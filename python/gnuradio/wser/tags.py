"""Stream tags: the keys that the blocks share, and splitting a batch at them."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from gnuradio.wser.messages import Pmt

RX_FREQ, RX_RATE, RX_TIME = "rx_freq", "rx_rate", "rx_time"
RETUNE_KEYS = (RX_FREQ, RX_RATE)
SKIPPED = "skipped"  # frames that the Framer dropped before this one
ENHANCED_BY = "enhanced_by"  # the hash of the weights that enhanced this frame and all later ones
# Each of these applies from its item until the next tag with its key.
LABEL = "label"  # the class name
SNR_DB = "snr_db"  # the SNR of the samples
SET_SNR_DB = "set_snr_db"  # the SNR that a downstream Channel is to apply


class Tag(NamedTuple):
    position: int  # in its batch
    key: str
    value: Pmt
    source: Pmt


def split_at_tags(
    count: int, tags: Sequence[Tag], keys: Collection[str]
) -> Iterator[tuple[slice, list[Tag]]]:
    """Split a batch of `count` items before each tag with one of `keys`.

    Yields each run with all its tags, so those with one of `keys` lie on its first item.
    """
    start, run_tags = 0, list[Tag]()
    split_positions = {tag.position for tag in tags if tag.key in keys}
    for tag in tags:
        if tag.position > start and tag.position in split_positions:
            yield slice(start, tag.position), run_tags
            start, run_tags = tag.position, []
        run_tags.append(tag)
    yield slice(start, count), run_tags
