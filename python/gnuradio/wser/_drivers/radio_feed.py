"""The process in which `wser live` runs gr-soapy or gr-uhd, so that it survives their failures."""

import os
import sys
import threading
from multiprocessing.connection import Connection
from typing import NoReturn

import gnuradio.gr as gr
from gnuradio.wser._drivers.radio_drivers import DRIVERS
from gnuradio.wser._runtime.radio_block import RadioStreamBlock
from gnuradio.wser.block import Items

from wser.radios.radio import RadioError, SampleChunk, StreamDiscontinuity


class PipeSink(RadioStreamBlock):
    def __init__(self, sample_rate: float, centre_hz: float, parent: Connection) -> None:
        super().__init__("pipe_sink", sample_rate, centre_hz)
        self._parent, self._send_lock = parent, threading.Lock()
        self._discontinuity: StreamDiscontinuity | None = None

    def is_tag_valid(self, key: str) -> bool:
        return False  # the driver's getters are exact, and gr-soapy adds the ppm to `rx_freq`

    def handle_discontinuity(self, is_retune: bool) -> None:
        self._discontinuity = StreamDiscontinuity(
            self.segment.sample_rate,
            self.segment.centre_hz,
            is_retune=is_retune,
            # gr-soapy before 3.10.5 tags neither the first sample nor an overflow.
            reports_overflows=bool(self._last_tag_values),
        )

    def process_samples(self, samples: Items) -> None:
        self.send(SampleChunk(samples, self._discontinuity))
        self._discontinuity = None

    def send(self, message: SampleChunk | RadioError) -> None:
        with self._send_lock:
            self._parent.send(message)


def main() -> NoReturn:
    """Receive a device and its settings, then frequencies, until the parent closes the pipe."""
    parent, top = Connection(int(sys.argv[1])), gr.top_block()
    driver_name, arguments, config = parent.recv()
    sink = None
    try:
        driver = DRIVERS[driver_name](arguments, config)
        driver.tune(config.centres_hz[-1])  # a scan must not fail halfway
        sink = PipeSink(driver.sample_rate, driver.tune(config.centres_hz[0]), parent)
        top.connect(driver.source, sink)
        top.start()
        while True:
            sink.set_centre_hz(driver.tune(parent.recv()))
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        (sink or parent).send(RadioError(" ".join(str(error).split())))
    # Stopping leaves the radio idle, but the driver of one that is gone may never return.
    threading.Timer(1, os._exit, [0]).start()
    top.stop()
    top.wait()
    os._exit(0)
