"""gr-soapy's and gr-uhd's sources, set up for `wser live`."""

import re
from typing import Any

from wser.radios.radio import RadioConfig, RadioError, check_frequency
from wser.radios.rtl_tuners import E4000_GAINS_DB
from wser.units import format_hertz

_REMEDIATIONS = {  # by the error text of SoapySDR, SoapyRTLSDR and UHD
    "no match": "SoapySDR has no such driver: `wser doctor` lists those installed",
    "No RTL-SDR devices found": "no RTL-SDR was found: plug it in, and check its udev rule",
    "Unable to open RTL-SDR": "the RTL-SDR is busy or access is denied: close the program that "
    "has it, or check its udev rule",
    "No devices found": "no free USRP was found: check with uhd_find_devices, and fetch its "
    "firmware with uhd_images_downloader",
}
_USRP_WITH_AGC = re.compile(r"[BE][23]\d\d", re.IGNORECASE)  # the models with an AD9361 or AD9364
_E4000_SOAPY_GAINS_DB = [db for db in E4000_GAINS_DB if db % 1 == 0]  # SoapyRTLSDR truncates


class Driver:
    source: Any
    sample_rate: float

    def __init__(self, arguments: str, config: RadioConfig) -> None:
        try:
            self._open(arguments, config)
        except RuntimeError as error:
            remediations = (
                remediation
                for driver_text, remediation in _REMEDIATIONS.items()
                if driver_text in str(error)
            )
            raise RadioError(next(remediations, str(error))) from None

    def tune(self, centre_hz: float) -> float:
        """Tune to `centre_hz`, and return the actual frequency."""
        error_prefix = f"it cannot tune to {format_hertz(centre_hz, 7)}"
        try:
            actual_hz = self._tune(centre_hz)
        except RuntimeError as error:
            raise RadioError(f"{error_prefix}: {error}") from None
        if abs(actual_hz - centre_hz) > self.sample_rate / 10:  # UHD clips without an error
            raise RadioError(f"{error_prefix}: the nearest is {format_hertz(actual_hz, 7)}")
        return actual_hz

    def _open(self, arguments: str, config: RadioConfig) -> None:
        raise NotImplementedError

    def _tune(self, centre_hz: float) -> float:
        raise NotImplementedError


class SoapyDriver(Driver):
    def _open(self, arguments: str, config: RadioConfig) -> None:
        import gnuradio.soapy as soapy

        self.source = source = soapy.source(arguments, "fc32", 1, "", "", [""], [""])
        source.set_sample_rate(0, _choose_sample_rate(config, source.get_sample_rate_range(0)))
        self.sample_rate = source.get_sample_rate(0)
        if config.ppm:
            source.set_frequency_correction(0, config.ppm)
        # SoapySDR takes the component CORR, in ppm, for Hz: the overall setter resets it, and the
        # overall getter adds it.
        self._component = ["RF"] if "CORR" in source.list_frequencies(0) else []
        self._ranges_hz = _list_range_edges(source.get_frequency_range(0, *self._component))
        if re.search(r"direct_samp=[12]", arguments):  # bypasses the tuner and its range
            self._ranges_hz = []
        if config.agc or source.has_gain_mode(0):
            source.set_gain_mode(0, config.agc)
        if not config.agc:
            # An RTL-SDR's overall gain would go to the IF stages of an E4000 first.
            stage = ["TUNER"] if "TUNER" in source.list_gains(0) else []
            gains = source.get_gain_range(0, *stage)
            steps_db = _E4000_SOAPY_GAINS_DB if stage and "IF6" in source.list_gains(0) else []
            gain_db = config.choose_gain_db(gains.minimum(), gains.maximum(), steps_db)
            source.set_gain(0, *stage, gain_db)

    def _tune(self, centre_hz: float) -> float:
        check_frequency(centre_hz, self._ranges_hz)  # an R820T reports success without PLL lock
        self.source.set_frequency(0, *self._component, centre_hz)
        return self.source.get_frequency(0, *self._component)


def _list_range_edges(ranges: list[Any]) -> list[tuple[float, float]]:
    return [(soapy_range.minimum(), soapy_range.maximum()) for soapy_range in ranges]


def _choose_sample_rate(config: RadioConfig, ranges: list[Any]) -> float:
    """Replace an unsupported default rate by the next higher supported one, or the highest."""
    rate, edges = config.sample_rate, _list_range_edges(ranges)
    if not config.is_rate_default or not edges:
        return rate
    if higher_rates := [max(rate, min_rate) for min_rate, max_rate in edges if max_rate >= rate]:
        return min(higher_rates)
    highest_rate = max(max_rate for _, max_rate in edges)
    if len(config.centres_hz) > 1:  # the steps were spaced for the default rate
        raise RadioError(f"its highest rate is {format_hertz(highest_rate)}: give --rate to scan")
    return highest_rate


class UsrpDriver(Driver):
    def _open(self, arguments: str, config: RadioConfig) -> None:
        import gnuradio.uhd as uhd

        self.source = source = uhd.usrp_source(arguments, uhd.stream_args("fc32", channels=[0]))
        source.set_samp_rate(config.sample_rate)
        self.sample_rate = source.get_samp_rate()
        if config.agc:
            # UHD only logs a warning on some models.
            if not _USRP_WITH_AGC.search(model := source.get_usrp_info(0)["mboard_id"]):
                raise RadioError(f"a USRP {model} has no AGC: give --gain in dB, not auto")
            source.set_rx_agc(True, 0)
        else:
            gains = source.get_gain_range(0)
            source.set_gain(config.choose_gain_db(gains.start(), gains.stop()), 0)

    def _tune(self, centre_hz: float) -> float:
        self.source.set_center_freq(centre_hz, 0)
        return self.source.get_center_freq(0)


DRIVERS = {"soapy": SoapyDriver, "usrp": UsrpDriver}
