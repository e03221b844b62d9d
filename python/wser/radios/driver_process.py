"""A SoapySDR device or a USRP, read through a process of its own.

Drivers print, hang and crash when their radio is unplugged, and cache devices that are gone.
"""

import contextlib
import subprocess
import sys
from multiprocessing import Pipe

from wser.radios.radio import RadioConfig, RadioError, SampleChunk

# The working directory, which -c puts first, may hold a flowgraph named wser.py.
_FEED_CODE = (
    "import sys; sys.path.pop(0); from gnuradio.wser._drivers.radio_feed import main; main()"
)
_OPEN_TIMEOUT_S = {"soapy": 20, "usrp": 120}  # a USRP on USB first loads its FPGA


class DriverProcess:
    def __init__(self, kind: str, arguments: str, config: RadioConfig, verbose: bool) -> None:
        self.open_timeout_s: float = _OPEN_TIMEOUT_S[kind]
        self._pipe, child_end = Pipe()
        self._pipe.send((kind, arguments, config))
        output = sys.stderr if verbose else subprocess.DEVNULL
        with child_end:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _FEED_CODE, str(child_end.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[child_end.fileno()],
                start_new_session=True,  # the parent handles Ctrl-C, and closes the pipe
            )

    def read(self, timeout_s: float) -> SampleChunk | None:
        try:
            message = self._pipe.recv() if self._pipe.poll(timeout_s) else None
        except (EOFError, OSError):
            raise RadioError(
                "its driver crashed or is missing: see --verbose, and run `wser doctor`"
            ) from None
        if isinstance(message, RadioError):
            raise message
        return message

    def tune(self, centre_hz: float) -> None:
        with contextlib.suppress(OSError):  # the next `read` raises the cause
            self._pipe.send(centre_hz)

    def close(self) -> None:
        self._pipe.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._process.wait()
