"""A block's lifetime in its flowgraph, and stopping that flowgraph from the block."""

import gc
import re
import threading
from typing import Any

import gnuradio.gr as gr
from gnuradio.wser.wser_python import in_flowgraph

_lock = threading.RLock()
_connected_blocks: set[Any] = set()


def keep_alive(block: gr.basic_block) -> None:
    """Hold a block that is being connected: a flowgraph crashes if Python frees one of its own."""
    with _lock:
        _connected_blocks.add(block)


def release_unused_blocks() -> None:
    """Release the references to blocks that are in no flowgraph."""
    with _lock:
        _connected_blocks.intersection_update(
            [block for block in _connected_blocks if in_flowgraph(block.gateway)]
        )


def stop_parent_flowgraph(block: gr.basic_block) -> None:
    """Stop every branch. A block that merely ends leaves those that do not feed it running."""
    # In a thread of its own, because unlock() holds the flowgraph's mutex while it waits for ours.
    stop_thread = threading.Thread(target=_stop_by_alias, args=[block.alias()], daemon=True)
    stop_thread.start()
    stop_thread.join(0.5)


def _stop_by_alias(alias: str) -> None:
    endpoint = re.compile(rf"(^|->){re.escape(alias)}:", re.MULTILINE)
    with _lock:
        # GNU Radio gives a block no link to its flowgraph.
        for top in [
            candidate for candidate in gc.get_objects() if issubclass(type(candidate), gr.top_block)
        ]:
            if "_impl" in vars(top) and endpoint.search(top.edge_list() + top.msg_edge_list()):
                top.stop()
