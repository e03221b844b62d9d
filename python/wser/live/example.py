"""The cached recording of the example band, for use without a radio."""

import numpy as np

from wser.files import atomic_path, get_cache_directory

RATE, CENTRE_HZ = 1_200_000, 100_000_000


def example_recording() -> str:
    """Return the recording's path, generating it on first use. Its name has its rate and tuning."""
    path = get_cache_directory() / f"example_{CENTRE_HZ}Hz_{RATE}sps.cu8"
    if not path.exists():
        from wser.signals.example_band import generate_example_band  # imports torch

        values = generate_example_band(RATE).view(np.float32)
        codes = np.round(127.5 + values * (20 / values.std())).clip(0, 255).astype("u1")
        with atomic_path(path) as temporary_path:
            codes.tofile(temporary_path)
    return str(path)
