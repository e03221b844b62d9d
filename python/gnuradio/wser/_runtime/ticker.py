"""Regular calls in a block's own thread, which the scheduler makes only when input arrives."""

import threading
from collections.abc import Callable

import pmt
from gnuradio.wser.block import Block

_PORT = "tick"
_INTERVAL_S = 0.05


class Ticker:
    """An exception in `callback` stops the flowgraph."""

    def __init__(self, block: Block, callback: Callable[[], None]) -> None:
        def handle(_: object) -> None:
            try:
                if self._thread and not block.error:
                    callback()
            except Exception as error:
                block.fail(error)

        block.add_handler(_PORT, handle)
        self._gateway = block.gateway
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._stopped.clear()
        self._thread = threading.Thread(target=self._run, name="wser-ticker", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if thread := self._thread:
            self._thread = None
            thread.join()

    def _run(self) -> None:
        port = pmt.intern(_PORT)
        while not self._stopped.wait(_INTERVAL_S):
            self._gateway._post(port, pmt.PMT_T)
