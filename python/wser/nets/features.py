"""Complex arithmetic on real tensors, so that signal-aware features export to ONNX."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class IQ:
    """Complex samples, with time along the last axis."""

    i: Tensor
    q: Tensor

    @classmethod
    def phasor(cls, radians: Tensor) -> "IQ":
        return cls(radians.cos(), radians.sin())

    def __add__(self, other: "IQ") -> "IQ":
        return IQ(self.i + other.i, self.q + other.q)

    def __sub__(self, other: "IQ") -> "IQ":
        return IQ(self.i - other.i, self.q - other.q)

    def __mul__(self, other: "IQ | Tensor | float") -> "IQ":
        if not isinstance(other, IQ):
            return IQ(self.i * other, self.q * other)
        return IQ(self.i * other.i - self.q * other.q, self.i * other.q + self.q * other.i)

    def __truediv__(self, other: Tensor) -> "IQ":
        return IQ(self.i / other, self.q / other)

    def __matmul__(self, matrix: Tensor) -> "IQ":
        return IQ(self.i @ matrix, self.q @ matrix)

    def multiply_conjugate(self, other: "IQ") -> "IQ":
        """Return these samples times the complex conjugate of `other`."""
        return IQ(self.i * other.i + self.q * other.q, self.q * other.i - self.i * other.q)

    def delayed(self, lag: int) -> "IQ":
        """Return the samples circularly delayed by `lag`."""
        return IQ(self.i.roll(lag, -1), self.q.roll(lag, -1))

    def squared(self) -> "IQ":
        cross = self.i * self.q
        return IQ(self.i * self.i - self.q * self.q, cross + cross)

    def power(self) -> Tensor:
        return self.i * self.i + self.q * self.q

    def magnitude(self) -> Tensor:
        """Return the magnitude, with a floor that makes it a safe divisor."""
        return (self.power() + 1e-6).sqrt()

    @property
    def parts(self) -> list[Tensor]:
        return [self.i, self.q]


class SquareDFT(nn.Module):
    """Hann-windowed power spectra, with 0 Hz in the middle, of frames `side`² long.

    Two small matrix products (Cooley and Tukey's split) are faster than ONNX Runtime's DFT.
    """

    dft_matrix: Tensor
    twiddle: Tensor
    window: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        index = torch.arange(side, dtype=torch.float64)
        angles = -2 * math.pi * index[:, None] * index
        cosine, sine = (angles / side).cos(), (angles / side).sin()
        matrix = torch.cat([torch.cat([cosine, sine], 1), torch.cat([-sine, cosine], 1)])
        twiddle = torch.stack([(angles / side**2).cos(), (angles / side**2).sin()])
        centring = 1 - 2 * (torch.arange(side**2) % 2)
        window = torch.hann_window(side**2).sqrt() * centring / side
        for name, value in (("dft_matrix", matrix), ("twiddle", twiddle), ("window", window)):
            self.register_buffer(name, value.float(), persistent=False)

    def _transform_columns(self, square: IQ) -> IQ:
        transformed = (
            torch.cat([part.transpose(1, 2) for part in square.parts], 2) @ self.dft_matrix
        )
        return IQ(transformed[..., : self.side], transformed[..., self.side :])

    def forward(self, i: Tensor, q: Tensor) -> Tensor:
        """Map real and imaginary parts [batch, signals, length] to power, of the same shape."""
        signals, windowed = int(i.shape[1]), IQ(i, q) * self.window
        square = IQ(*(part.reshape(-1, self.side, self.side) for part in windowed.parts))
        bins = self._transform_columns(
            self._transform_columns(square) * IQ(self.twiddle[0], self.twiddle[1])
        )
        return bins.power().transpose(1, 2).reshape(-1, signals, self.side**2)
