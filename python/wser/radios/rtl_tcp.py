"""A client of librtlsdr's `rtl_tcp` server."""

import select
import socket
import struct
import time

from wser.data.recordings.names import RAW_FORMATS
from wser.errors import WserError
from wser.radios.radio import (
    READ_TIMEOUT_S,
    LagError,
    RadioConfig,
    RadioError,
    SampleChunk,
    StreamDiscontinuity,
    check_frequency,
)
from wser.radios.rtl_tuners import RTL_TUNERS, RtlTuner
from wser.radios.stream_lag import StreamLag

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 1234
ANY_FREQUENCY_OPTION = "any_frequency"
_GREETING, _MAGIC = struct.Struct(">4sII"), b"RTL0"  # the magic, tuner type and gain count
_FREQUENCY, _RATE, _MANUAL_GAIN, _GAIN, _PPM = range(1, 6)
_MAX_ROUND_TRIP_S = 1  # a longer wait for the greeting is the server's, not the link's


def check_rtl_tcp_config(config: RadioConfig) -> None:
    """The server answers no command, so a setting that it cannot apply would pass unnoticed."""
    if not (225e3 < config.sample_rate <= 300e3 or 900e3 < config.sample_rate <= 3.2e6):
        raise WserError("an RTL-SDR's --rate is from 226k to 300k, or from 901k to 3.2M")
    if config.centres_hz[-1] >= 2**32:
        raise WserError("rtl_tcp cannot be tuned above 4.29 GHz")


def _check_frequencies(config: RadioConfig, tuner: RtlTuner) -> None:
    try:
        for centre_hz in config.centres_hz:
            check_frequency(centre_hz, [tuner.frequency_range_hz])
    except RadioError as error:
        raise RadioError(
            f"{error}. If the server uses direct sampling or another radio, add "
            f",{ANY_FREQUENCY_OPTION} to --source"
        ) from None


class RtlTcp:
    """The server queues up to 500 transfers, and neither flushes them nor marks a retune."""

    open_timeout_s: float = READ_TIMEOUT_S

    def __init__(
        self, host: str, port: int, config: RadioConfig, checks_frequency: bool = True
    ) -> None:
        self._sample_rate, self._odd_byte = round(config.sample_rate), b""
        self._discontinuity: StreamDiscontinuity | None = None
        self._stale_sample_count = 0  # to be received before `_discontinuity` applies
        self._has_started = False
        self._lag = StreamLag(self._sample_rate)
        connect_time = time.monotonic()
        try:
            self._socket = socket.create_connection((host, port), READ_TIMEOUT_S)
        except (OSError, UnicodeError) as error:
            raise RadioError(f"cannot connect ({error}): is rtl_tcp running there?") from None
        try:
            tuner = self._read_greeting()
            self._round_trip_s = min(time.monotonic() - connect_time, _MAX_ROUND_TRIP_S)
            if checks_frequency:
                _check_frequencies(config, tuner)
            gain_db = config.choose_gain_db(*tuner.gain_range_db, tuner.gain_steps_db)
            self._send_command(_RATE, self._sample_rate)
            if config.ppm is not None:
                self._send_command(_PPM, config.ppm)
            self._send_command(_MANUAL_GAIN, not config.agc)
            if not config.agc:
                self._send_command(_GAIN, 10 * gain_db)
            self.tune(config.centres_hz[0])
        except RadioError:
            self.close()
            raise

    def read(self, timeout_s: float) -> SampleChunk | None:
        if not select.select([self._socket], [], [], timeout_s)[0]:
            return None
        data = self._odd_byte + self._receive(2**19)
        even_byte_count = len(data) // 2 * 2
        samples, self._odd_byte = (
            RAW_FORMATS["cu8"].decode(data[:even_byte_count]),
            data[even_byte_count:],
        )
        self._lag.add_samples(len(samples), now := time.monotonic())
        lag_s = self._lag.get_lag_s(now)
        if self._lag.get_late_duration_s(now) > READ_TIMEOUT_S:
            raise LagError(
                f"the stream is {lag_s:.1f} s behind real time: if this recurs, the link is too "
                "slow for --rate"
            )
        is_stale = self._stale_sample_count > 0
        self._stale_sample_count -= len(samples)
        if is_stale:  # the first chunk must carry the tuning
            return SampleChunk(samples, None, lag_s) if self._has_started else None
        discontinuity, self._discontinuity, self._has_started = self._discontinuity, None, True
        return SampleChunk(samples, discontinuity, lag_s)

    def tune(self, centre_hz: float) -> None:
        self._send_command(_FREQUENCY, centre_hz)
        self._discontinuity = StreamDiscontinuity(
            self._sample_rate, round(centre_hz), reports_overflows=False
        )
        stale_s = self._lag.get_lag_s(time.monotonic()) + self._round_trip_s
        self._stale_sample_count = round(stale_s * self._sample_rate)

    def close(self) -> None:
        self._socket.close()

    def _read_greeting(self) -> RtlTuner:
        greeting = b""
        while len(greeting) < _GREETING.size:
            greeting += self._receive(_GREETING.size - len(greeting))
        magic, tuner_type, _ = _GREETING.unpack(greeting)
        if magic != _MAGIC:
            raise RadioError("what answers there is not rtl_tcp: check the port")
        return RTL_TUNERS.get(tuner_type, RtlTuner())

    def _receive(self, max_byte_count: int) -> bytes:
        try:
            data = self._socket.recv(max_byte_count)
        except TimeoutError:  # the server leaves a second client waiting
            raise RadioError("it does not answer: is another program connected to it?") from None
        except OSError as error:
            raise RadioError(f"the connection broke ({error.strerror})") from None
        if not data:
            raise RadioError("the server closed the connection")
        return data

    def _send_command(self, code: int, value: float) -> None:
        try:
            self._socket.sendall(struct.pack(">BI", code, round(value) % 2**32))
        except OSError as error:
            raise RadioError(f"the connection broke ({error})") from None
