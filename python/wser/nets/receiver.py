"""A blind receiver for frames of two samples a symbol. It has no weights.

It does the matched filtering, symbol timing, and gain and carrier tracking that a network is slow
to learn. Over 64 symbols, a fading channel is well approximated by a low-order polynomial.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wser.nets.features import IQ
from wser.signals.modulators.pulses import compute_rrc_gain
from wser.signals.rml22.modulators import RML22_WAVEFORM

FRAME_LENGTH = 128
SYMBOLS = FRAME_LENGTH // 2
_MAX_FREQUENCY_OFFSET = 0.039  # cycles a symbol: RML22's carrier offset and Doppler shift together
_QAM16_RMS = math.sqrt(10)  # of the points ±1 and ±3
_DECISION_ITERATIONS, _DECISION_GAIN = 4, 0.15


def _compute_row_mean(values: Tensor) -> Tensor:
    return values.mean(1, keepdim=True)


def _make_symbol_times() -> Tensor:
    return torch.arange(SYMBOLS) - (SYMBOLS - 1) / 2


def _make_polynomial_projection(term_count: int) -> Tensor:
    """Return the matrix that replaces a row by its least-squares polynomial."""
    basis = torch.linalg.qr(
        torch.linalg.vander(_make_symbol_times().double() / SYMBOLS, N=term_count)
    ).Q
    return (basis @ basis.T).float()


class _ModuleWithConstants(nn.Module):
    def register_constants(self, **tensors: Tensor) -> None:
        for name, value in tensors.items():
            self.register_buffer(name, value.float().contiguous(), persistent=False)


class CarrierEstimate(NamedTuple):
    strength: Tensor  # [batch, 1]
    frequency: Tensor  # [batch, 1], in radians a symbol
    drift: IQ  # [batch, symbols]: its slow changes, with the frequency taken out
    phase: IQ  # [batch, symbols]: the whole carrier, at a magnitude of 1


class CarrierSearch(_ModuleWithConstants):
    """Finds and tracks the spectral line in the `order`th power of the symbols."""

    frequencies: Tensor
    cosines: Tensor
    sines: Tensor
    fit: Tensor

    def __init__(self, order: int, term_count: int) -> None:
        super().__init__()
        frequencies = (
            torch.linspace(-1, 1, 12 * order + 9) * math.tau * order * _MAX_FREQUENCY_OFFSET
        )
        tones = IQ.phasor(frequencies[:, None] * _make_symbol_times())
        self.register_constants(
            frequencies=frequencies,
            cosines=tones.i,
            sines=tones.q,
            fit=_make_polynomial_projection(term_count),
        )

    def forward(self, raised: IQ) -> CarrierEstimate:
        even, odd = raised @ self.cosines.T, raised @ self.sines.T
        power, best = IQ(even.i + odd.q, even.q - odd.i).power().max(1)
        tone = IQ(self.cosines[best], self.sines[best])
        drift = raised.multiply_conjugate(tone) @ self.fit
        strength, frequency = power.sqrt() / SYMBOLS, self.frequencies[best]
        return CarrierEstimate(
            strength[:, None], frequency[:, None], drift, drift * tone / drift.magnitude()
        )


class Receiver(_ModuleWithConstants):
    """Maps frames to features [batch, SYMBOL_FEATURES, symbols] and [batch, FRAME_FEATURES]."""

    SYMBOL_FEATURES, FRAME_FEATURES = 28, 10

    matched_filter: Tensor
    fit: Tensor
    times: Tensor
    integrator: Tensor

    def __init__(self) -> None:
        super().__init__()
        gains = compute_rrc_gain(2 * torch.fft.rfftfreq(8 * FRAME_LENGTH), RML22_WAVEFORM.roll_off)
        samples, steps = torch.arange(FRAME_LENGTH), torch.ones(SYMBOLS, SYMBOLS).triu()
        self.register_constants(
            matched_filter=torch.fft.irfft(gains)[
                samples[:, None] - torch.cat([samples[::2], samples[1::2]])
            ],
            fit=_make_polynomial_projection(3),
            times=_make_symbol_times(),
            integrator=steps - steps[:, SYMBOLS // 2, None],
        )
        self.first, self.second = CarrierSearch(1, term_count=3), CarrierSearch(2, term_count=4)
        self.fourth, self.eighth = CarrierSearch(4, term_count=4), CarrierSearch(8, term_count=2)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        raw_even, raw_odd = (IQ(frames[:, 0, phase::2], frames[:, 1, phase::2]) for phase in (0, 1))
        filtered = (frames @ self.matched_filter).flatten(1).split(SYMBOLS, 1)
        even, odd = IQ(*filtered[::2]), IQ(*filtered[1::2])
        noise = _compute_row_mean((raw_even - even).power() + (raw_odd - odd).power()) / 2 + 1e-5

        # The symbol instants are the sample phase with the higher power.
        even_power, odd_power = _compute_row_mean(even.power()), _compute_row_mean(odd.power())
        total, is_odd = even_power + odd_power + 1e-6, (odd_power > even_power).float()
        symbols = even + (odd - even) * is_odd
        midpoints = odd + (even.delayed(-1) - odd) * is_odd

        power = torch.maximum(symbols.power() @ self.fit, 0.04 * total) + 1e-4
        gain = power.sqrt()
        symbols, midpoints = symbols / gain, midpoints / gain
        magnitude = symbols.magnitude()
        symbol_features = [magnitude, midpoints.magnitude(), (power / noise).log() / 3]
        symbol_features += [raw_even.magnitude(), raw_odd.magnitude()]
        pairs = [
            symbols.multiply_conjugate(midpoints),
            midpoints.multiply_conjugate(symbols.delayed(-1)),
            symbols.multiply_conjugate(symbols.delayed(1)),
            symbols.multiply_conjugate(symbols.delayed(2)),
            raw_odd.multiply_conjugate(raw_even),
            raw_even.delayed(-1).multiply_conjugate(raw_odd),
        ]
        frame_features = [noise.log() / 3, 8 * (even_power - odd_power).abs() / total, total]

        # Around a carrier, AM moves only I, and low-index FM only Q.
        first = self.first(symbols * gain)
        sidebands = [
            (values * gain).multiply_conjugate(first.phase) for values in (symbols, midpoints)
        ]
        sidebands = [IQ(values.i - first.drift.magnitude(), values.q) for values in sidebands]
        sideband_rms = (_compute_row_mean(sidebands[0].power()) + 1e-4).sqrt()
        pairs += [values / sideband_rms for values in sidebands]

        second_power = (symbols / magnitude).squared()
        fourth_power, weight = second_power.squared(), magnitude * gain
        second, fourth = (
            self.second(second_power * weight),
            self.fourth(fourth_power * (weight * magnitude)),
        )
        eighth = self.eighth(fourth_power.squared() * weight)
        pairs += [
            second_power.multiply_conjugate(second.phase) * magnitude,
            fourth_power.multiply_conjugate(fourth.phase) * magnitude,
        ]
        frame_features += [
            sideband_rms.log(),
            *(values.strength for values in (first, second, fourth, eighth)),
        ]

        points, squared_errors = self._demodulate_qam16(symbols, fourth)
        symbol_features += [2 * squared_errors.clamp(max=3).sqrt(), points.power() / _QAM16_RMS**2]
        symbol_features += [
            fourth.drift.magnitude() / gain,
            *(part for values in pairs for part in values.parts),
        ]
        frame_features += [
            (values + 1e-3).log()
            for values in (
                _compute_row_mean(squared_errors),
                _compute_row_mean(squared_errors * power) / noise,
            )
        ]
        return torch.stack(symbol_features, 1).clamp(-4, 4), torch.cat(frame_features, 1)

    def _demodulate_qam16(self, symbols: IQ, fourth: CarrierEstimate) -> tuple[IQ, Tensor]:
        """Run decision-directed tracking. Return the QAM16 decisions and their squared errors."""
        direction = fourth.drift / fourth.drift.magnitude()
        middle = (part[:, SYMBOLS // 2, None] for part in (direction.q, direction.i + 1e-9))
        unwrapped = direction.multiply_conjugate(
            direction.delayed(1)
        ).q @ self.integrator + torch.atan2(*middle)
        radians = (unwrapped + fourth.frequency * self.times + math.pi) / 4
        symbols = symbols.multiply_conjugate(IQ.phasor(radians)) * _QAM16_RMS
        for _ in range(_DECISION_ITERATIONS):
            points = _slice_qam16(symbols)
            # Clamped, because one impulse could make the loop diverge.
            error = IQ(*(part.clamp(-2, 2) for part in (symbols - points).parts))
            symbols -= symbols * (error.multiply_conjugate(points) @ (_DECISION_GAIN * self.fit))
        points = _slice_qam16(symbols)
        return points, (symbols - points).power()


def _slice_qam16(symbols: IQ) -> IQ:
    return IQ(*(2 * (part / 2).floor().clamp(-2, 1) + 1 for part in symbols.parts))
