"""The constellations of RML22, which `air` also uses, and of RML2018.01a."""

import cmath
import math


def make_psk_points(order: int) -> list[complex]:
    return [cmath.rect(1, 2 * math.pi * index / order) for index in range(order)]


def make_qam_points(side: int) -> list[complex]:
    levels = range(1 - side, side, 2)
    return [complex(i, q) for i in levels for q in levels]


def _normalise_magnitude(points: list[complex]) -> list[complex]:
    mean = sum(map(abs, points)) / len(points)
    return [point / mean for point in points]


# A mean magnitude of 1, not a mean power of 1, as in RML22.
CONSTELLATIONS = {
    "BPSK": make_psk_points(2),
    "QPSK": make_psk_points(4),
    "8PSK": make_psk_points(8),
    "PAM4": _normalise_magnitude([-3 + 0j, -1 + 0j, 1 + 0j, 3 + 0j]),
    "QAM16": _normalise_magnitude(make_qam_points(4)),
    "QAM64": _normalise_magnitude(make_qam_points(8)),
}


def _normalise_power(points: list[complex]) -> list[complex]:
    level = math.sqrt(sum(abs(point) ** 2 for point in points) / len(points))
    return [point / level for point in points]


def _make_ask_points(order: int) -> list[complex]:
    return [complex(level) for level in range(order)]


def _make_cross_qam_points(side: int) -> list[complex]:
    """Return square QAM with a sixth of `side` removed at each corner."""
    return [
        point
        for point in make_qam_points(side)
        if min(abs(point.real), abs(point.imag)) < 2 * side / 3
    ]


def _make_apsk_points(*rings: tuple[int, float]) -> list[complex]:
    return [
        point * cmath.rect(radius, math.pi / count)
        for count, radius in rings
        for point in make_psk_points(count)
    ]


# A mean power of 1.
RML2018_CONSTELLATIONS = {
    name: _normalise_power(points)
    for name, points in {
        "OOK": _make_ask_points(2),
        "4ASK": _make_ask_points(4),
        "8ASK": _make_ask_points(8),
        "BPSK": make_psk_points(2),
        "QPSK": make_psk_points(4),
        "8PSK": make_psk_points(8),
        "16PSK": make_psk_points(16),
        "32PSK": make_psk_points(32),
        "16APSK": _make_apsk_points((4, 1), (12, 2.57)),
        "32APSK": _make_apsk_points((4, 1), (12, 2.53), (16, 4.3)),
        "64APSK": _make_apsk_points((4, 1), (12, 2.4), (20, 4.3), (28, 7)),
        "128APSK": _make_apsk_points((8, 1), (16, 1.9), (24, 2.8), (36, 3.7), (44, 4.6)),
        "16QAM": make_qam_points(4),
        "32QAM": _make_cross_qam_points(6),
        "64QAM": make_qam_points(8),
        "128QAM": _make_cross_qam_points(12),
        "256QAM": make_qam_points(16),
    }.items()
}
