"""Fake radios: a SoapySDR module and an rtl_tcp server."""

import contextlib
import select
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from support.signals import RATE, generate_fsk, to_cu8
from wser.cli.checks import LIST_SOAPY_MODULES
from wser.cli.installation import run_probe

GREETING = b"RTL0" + struct.pack(">II", 5, 29)  # an R820T, with 29 gains


@pytest.fixture(scope="session")
def soapy_module(tmp_path_factory):
    """Make our module the only one that SoapySDR sees, so that no real driver searches."""
    directory, source = (
        tmp_path_factory.mktemp("soapy"),
        Path(__file__).with_name("replay_radio.cc"),
    )
    query = ["pkg-config", "--cflags", "--libs", "SoapySDR"]
    flags = subprocess.check_output(query, text=True).split()
    build = ["c++", "-std=c++17", "-shared", "-fPIC", source, *flags, "-o", directory / "replay.so"]
    subprocess.run(build, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOAPY_SDR_ROOT", str(directory))
        patch.setenv("SOAPY_SDR_PLUGIN_PATH", str(directory))
        assert run_probe(LIST_SOAPY_MODULES).text == "replay"
        yield


@pytest.fixture
def dongle(soapy_module, tmp_path, monkeypatch):
    """Return the directory that replay_radio.cc describes, with FSK 40 kHz above any tuning."""
    (directory := tmp_path / "dongle").mkdir()
    generate_fsk(1, 40e3).tofile(directory / "other.cf32")
    monkeypatch.setenv("WSER_TEST_RADIO", str(directory))
    return directory


def read_radio_settings(dongle):
    pairs = map(str.split, (dongle / "settings").read_text().splitlines())
    return {name: float(value) for name, value in pairs}


class RtlTcpServer:
    """Serves one client at a time on 127.0.0.1, with the samples of `generate_band(hz)`."""

    def __init__(self, generate_band, port=0, greeting=GREETING):
        self._listener = socket.create_server(("127.0.0.1", port))
        self.port = self._listener.getsockname()[1]
        self.source = f"rtl_tcp:127.0.0.1:{self.port}"
        self.commands, self.is_silent = [], False
        self._generate_band, self._greeting, self._closed = generate_band, greeting, False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._closed = True
        self._thread.join()
        self._listener.close()

    def _serve(self):
        while not self._closed:
            if select.select([self._listener], [], [], 0.02)[0]:
                with (
                    self._listener.accept()[0] as client,
                    contextlib.suppress(OSError, struct.error),
                ):
                    client.sendall(self._greeting)
                    self._stream(client)

    def _stream(self, client):
        codes, sent_count, next_send_time = np.full(2, 127, "u1"), 0, time.monotonic()
        delayed = [b""] * 20  # a retune reaches the client late, as it does through USB buffers
        while not self._closed:
            if select.select([client], [], [], max(0, next_send_time - time.monotonic()))[0]:
                code, value = struct.unpack(">BI", client.recv(5, socket.MSG_WAITALL))
                self.commands.append((code, value))
                if code == 1:
                    codes = to_cu8(self._generate_band(value))
                continue
            count = 9999  # odd, so that samples are split across packets
            delayed.append(codes.take(range(sent_count, sent_count + count), mode="wrap").tobytes())
            sent_count, next_send_time = sent_count + count, next_send_time + count / 2 / RATE
            if (data := delayed.pop(0)) and not self.is_silent:
                client.sendall(data)
