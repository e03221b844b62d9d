"""Parsing of `--source`."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from wser.errors import WserError
from wser.live.example import example_recording
from wser.radios import rtl_tcp
from wser.radios.driver_process import DriverProcess
from wser.radios.radio import Radio, RadioConfig


class Source(NamedTuple):
    kind: Literal["soapy", "usrp", "rtl_tcp", "file"]
    address: str  # device arguments, HOST:PORT or a path

    @property
    def default_rate(self) -> float:
        return 2e6 if self.kind == "usrp" else 2.4e6  # a USRP's clock is a multiple of 2 MHz

    def create_connector(self, config: RadioConfig, verbose: bool) -> Callable[[], Radio]:
        """Return a function that opens a new connection to this radio at each call."""
        if self.kind == "rtl_tcp":
            rtl_tcp.check_rtl_tcp_config(config)
            address = self.address.removesuffix(rtl_tcp.ANY_FREQUENCY_OPTION)
            address, checks_frequency = address.removesuffix(","), address == self.address
            return partial(rtl_tcp.RtlTcp, *_parse_host_and_port(address), config, checks_frequency)
        if self.kind == "usrp" and config.ppm:
            raise WserError("UHD has no frequency correction: leave --ppm out")
        return partial(DriverProcess, self.kind, self.address, config, verbose)


def parse_source(text: str) -> Source:
    name, rest = (*re.split("[:=,]", text, maxsplit=1), "")[:2]
    match name.lower():
        case "rtlsdr" | "rtl-sdr":
            return Source("soapy", f"driver=rtlsdr,{rest}")
        case "usrp" | "uhd":
            return Source("usrp", rest)
        case "rtl_tcp" | "rtltcp":
            return Source("rtl_tcp", rest.removeprefix("//"))
        case "soapy":
            return _parse_soapy_source(rest)
        case "driver":
            return _parse_soapy_source(text)
        case "file" if rest:
            return Source("file", rest)
        case "example" if not rest:
            return Source("file", example_recording())
    if text != "-" and not re.search("[./]", text) and not Path(text).exists():
        raise WserError(
            f"unknown source {text!r}: give rtlsdr, usrp, soapy:DRIVER, rtl_tcp:HOST:PORT, "
            "example, a file, or - for standard input"
        )
    return Source("file", text)


def _parse_soapy_source(arguments: str) -> Source:
    if re.match(r"\w+(,|$)", arguments):
        arguments = f"driver={arguments}"
    # Without one, SoapySDR would ask every driver, and some search the network.
    if not re.search(r"(^|,)\s*driver=\w", arguments):
        raise WserError("name the SoapySDR driver, as in soapy:airspy or soapy:driver=airspy")
    return Source("soapy", arguments)


def _parse_host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        return parts.hostname or rtl_tcp.DEFAULT_HOST, parts.port or rtl_tcp.DEFAULT_PORT
    except ValueError:
        raise WserError(f"{address!r} is not an address: write rtl_tcp:HOST:PORT") from None
