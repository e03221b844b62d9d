"""The limits of an RTL-SDR's tuner chips. librtlsdr often reports success outside them."""

from typing import NamedTuple

# An E4000 ignores any other gain.
E4000_GAINS_DB = (-1, 1.5, 4, 6.5, 9, 11.5, 14, 16.5, 19, 21.5, 24, 29, 34, 42)


class RtlTuner(NamedTuple):
    frequency_range_hz: tuple[float, float] = (0, 2**32)
    gain_range_db: tuple[float, float] = (0, 50)
    gain_steps_db: tuple[float, ...] = ()  # empty if librtlsdr rounds to a step itself


RTL_TUNERS = {  # by librtlsdr's `enum rtlsdr_tuner`, which is in rtl_tcp's greeting
    1: RtlTuner((52e6, 2200e6), (-1, 42), E4000_GAINS_DB),
    2: RtlTuner((22e6, 948.6e6), (-9.9, 19.2), (-9.9, -4, 7.1, 17.9, 19.2)),  # FC0012
    3: RtlTuner((22e6, 1100e6), (-9.9, 19.7)),  # FC0013
    4: RtlTuner((146e6, 924e6)),  # FC2580
    5: RtlTuner((24e6, 1766e6)),  # R820T
    6: RtlTuner((0.5e6, 1766e6)),  # R828D, with the RTL-SDR Blog V4's upconverter
}
