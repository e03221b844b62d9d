"""The Emission Sink block."""

import math
from collections.abc import Mapping
from pathlib import Path

from gnuradio.wser._runtime.emission_message import to_emission
from gnuradio.wser._runtime.ticker import Ticker
from gnuradio.wser.block import Block
from gnuradio.wser.messages import Pmt, to_dict

from wser.emissions.annotator import Annotator
from wser.emissions.log import JsonLinesWriter, check_log_path
from wser.emissions.rate_limiter import ReportRateLimiter
from wser.errors import WserError


class emission_sink(Block):
    """Append `emissions` and `decisions` to a JSON Lines file, or annotate a `.sigmf-meta` file.

    An open emission gets a line at most every `interval_s`, unless its label changes.
    When the flowgraph stops, every open emission gets a line with `final` true.
    Annotations need `sample_rate` unless the file has it, and for decisions `frame_length`.
    """

    def __init__(
        self,
        path: str | Path = "emissions.jsonl",
        sample_rate: float | None = None,
        frame_length: int | None = None,
        interval_s: float = 0,
    ) -> None:
        self._path = Path(path).expanduser().absolute()
        self._annotator_options, self._interval_s = (sample_rate, frame_length), interval_s
        self._log_writer: JsonLinesWriter | None = None
        self._annotator = self._create_annotator()
        if not self._annotator:
            check_log_path(self._path)
        if not 0 <= interval_s <= math.inf:
            raise WserError(f"interval_s must be 0 s or more, not {interval_s}")
        super().__init__("emission_sink")
        self.add_handler("emissions", self._add_emission)
        self.add_handler("decisions", self._add_decision)
        self._rate_limiter, self._ticker = (
            ReportRateLimiter(interval_s),
            Ticker(self, self._save_if_due),
        )

    def begin(self) -> None:
        self._rate_limiter, self._annotator = (
            ReportRateLimiter(self._interval_s),
            self._create_annotator(),
        )
        if self._annotator:
            self._ticker.start()
        else:
            self._log_writer = JsonLinesWriter(self._path)

    def close(self) -> None:
        self._ticker.stop()
        if self.error:
            return
        self.drain_messages("emissions", "decisions")
        # A block between the Recognizer and this one forwards no message after stop().
        for emission in self._rate_limiter.end_open_emissions():
            self._write(emission)
        if self._annotator:
            self._annotator.save()
        if log_writer := self._log_writer:
            self._log_writer = None
            log_writer.close()

    def _create_annotator(self) -> Annotator | None:
        suffix = self._path.suffix.lower()
        if suffix in (".sigmf", ".sigmf-data"):
            raise WserError(f"{self._path} is for samples: name the recording's .sigmf-meta file")
        return Annotator(self._path, *self._annotator_options) if suffix == ".sigmf-meta" else None

    def _add_emission(self, message: Pmt) -> None:
        emission = to_emission(message)
        if self._annotator:
            self._annotator.add_emission(emission)
        elif self._rate_limiter.should_report(emission):
            self._write(emission)

    def _add_decision(self, message: Pmt) -> None:
        decision = to_dict(message, label=str, confidence=(int, float), first_frame=int, frames=int)
        if self._annotator:
            self._annotator.add_decision(decision)
        else:
            self._write(decision)

    def _write(self, record: Mapping[str, object]) -> None:
        if self._log_writer and not self.error:
            try:
                self._log_writer.write(record)
            except OSError as error:  # an I/O error, not a malformed message
                self.fail(WserError(f"cannot write {self._path}: {error.strerror}"))

    def _save_if_due(self) -> None:
        if self._annotator:
            self._annotator.save_if_due()
