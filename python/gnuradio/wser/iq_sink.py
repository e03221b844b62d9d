"""The I/Q Sink block."""

from pathlib import Path

from gnuradio.wser._runtime.emission_block import EmissionBlock
from gnuradio.wser.block import Items

from wser.emissions.schema import Emission
from wser.errors import WserError
from wser.live.iq_saver import DEFAULT_MAX_DURATION_S, IqSaver, check_max_duration
from wser.live.iq_store import DEFAULT_QUOTA_MB, IqStore, check_store_options

_REQUIRED_KEYS = {"time_utc", "centre_hz", "family", "snr_db", "power_dbfs"}


class iq_sink(EmissionBlock):
    """Save the first `max_duration_s` of each emission in `directory`, tuned and padded, as SigMF.

    Each `emissions` message is published again, with `iq_path`. The oldest files that it wrote are
    deleted to stay within `quota_mb`. A slow or full disk never blocks the input.
    """

    def __init__(
        self,
        sample_rate: float,
        directory: str | Path = "bursts",
        centre_hz: float | None = None,
        max_duration_s: float = DEFAULT_MAX_DURATION_S,
        quota_mb: float = DEFAULT_QUOTA_MB,
    ) -> None:
        self._directory = Path(directory).expanduser().absolute()
        self._max_duration_s, self._quota_mb = max_duration_s, quota_mb
        check_max_duration(max_duration_s)
        check_store_options(self._directory, quota_mb)
        super().__init__("iq_sink", sample_rate, centre_hz)
        self._publish_emission = self.add_publisher("emissions")
        self._saver: IqSaver | None = None

    def get_counts(self) -> dict[str, int]:
        """Return `iq_saved`, `iq_unsaved` and `iq_deleted` since the last start."""
        return self._saver.get_counts() if self._saver else {}

    def begin(self) -> None:
        self._saver = None
        store = IqStore(self._directory, self._quota_mb)
        self._saver = IqSaver(store, self.log.warn, self._max_duration_s)

    def process_samples(self, samples: Items) -> None:
        if self._saver:
            self._saver.add_samples(self.segment, samples)

    def handle_emission(self, emission: Emission) -> None:
        if missing := _REQUIRED_KEYS - emission.keys():
            raise WserError(f"it lacks the keys {', '.join(sorted(missing))}")
        if self._saver:
            self._publish_emission(*self._saver.add_reports([emission]))

    def close(self) -> None:
        super().close()
        if self._saver:
            self._saver.close()
