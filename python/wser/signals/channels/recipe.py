"""The channel's parameters. The defaults are RML22's."""

from dataclasses import dataclass
from typing import ClassVar

from wser.errors import WserError
from wser.recipes import require_range

MAX_PATHS = 32
MAX_DELAY_SAMPLES = 8192
MAX_CLOCK_OFFSET_PPM = 1000


@dataclass(frozen=True)
class ChannelRecipe:
    kind: ClassVar[str] = "channel"

    fading: bool = True
    doppler_hz: float = 70
    path_delays_us: tuple[float, ...] = (0, 0.05, 0.12, 0.2, 0.23, 0.5, 1.6, 2.3, 5)  # ETU
    path_gains_db: tuple[float, ...] = (-1, -1, -1, 0, 0, 0, -3, -5, -7)
    rician_k: float = 0  # the line of sight's power over the rest of the first path's
    carrier_offset_hz: float = 500
    clock_offset_ppm: float = 0
    free_timing: bool = False
    random_phase: bool = True
    phase_noise_hz: float = 0  # the oscillator's line width
    phase_walk: bool = True
    true_snr: bool = False

    def __post_init__(self) -> None:
        if not 1 <= len(self.path_delays_us) == len(self.path_gains_db) <= MAX_PATHS:
            raise WserError(
                f"path_delays_us and path_gains_db: list equally many paths, 1 to {MAX_PATHS}"
            )
        if min(self.path_delays_us) < 0:
            raise WserError(
                f"path_delays_us: a delay cannot be negative, got {min(self.path_delays_us):g}"
            )
        if max(map(abs, self.path_gains_db)) > 100:
            raise WserError(
                f"path_gains_db: must be within ±100 dB, got {list(self.path_gains_db)}"
            )
        require_range(self, "rician_k", 0, 10**6)
        require_range(self, "clock_offset_ppm", -MAX_CLOCK_OFFSET_PPM, MAX_CLOCK_OFFSET_PPM)

    def validate_for_rate(self, sample_rate: float) -> None:
        """Raise WserError if an offset or a delay is out of range at `sample_rate`."""
        require_range(self, "carrier_offset_hz", -sample_rate / 2, sample_rate / 2)
        require_range(self, "phase_noise_hz", 0, sample_rate)
        if self.fading:
            require_range(self, "doppler_hz", 0, sample_rate / 2)
            if max(self.path_delays_us) * 1e-6 * sample_rate > MAX_DELAY_SAMPLES:
                raise WserError(f"path_delays_us: a delay is over {MAX_DELAY_SAMPLES:,} samples")
