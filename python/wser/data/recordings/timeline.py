"""Finds the true discontinuities among a file's timestamps and sample counters."""

from datetime import datetime, timedelta

from wser.data.recordings.recording import Span

_MAX_JITTER_S = 0.005  # of timestamps that were rounded, or taken from a host's clock


def mark_discontinuities(
    spans: list[Span], sample_rate: float, stride_bytes: int, has_utc_times: bool
) -> list[Span]:
    """Return the non-empty spans, with a time or a drop count only where the stream breaks.

    A span without a frequency gets that of the span before. A timestamp that equals the one
    before was not updated by its writer, and is ignored.
    """
    marked: list[Span] = []
    centre_hz = None
    last_timestamp: datetime | None = None
    elapsed_s = 0.0  # since `last_timestamp`
    for span in spans:
        centre_hz = centre_hz if span.centre_hz is None else span.centre_hz
        if span.size < stride_bytes:
            continue
        time, dropped_count = span.time, span.dropped_sample_count or 0
        elapsed_s += dropped_count / sample_rate
        if last_timestamp and (not time or time == last_timestamp):
            time = last_timestamp + timedelta(seconds=elapsed_s)
        elif last_timestamp and time:
            jump_s = (time - last_timestamp).total_seconds() - elapsed_s
            if abs(jump_s) > max(_MAX_JITTER_S, 2 / sample_rate):
                dropped_count += round(jump_s * sample_rate)
        is_retuned = bool(marked) and centre_hz != marked[-1].centre_hz
        is_needed = not last_timestamp or dropped_count or (is_retuned and time == span.time)
        marked.append(
            Span(
                span.offset,
                span.size,
                centre_hz,
                time if is_needed and has_utc_times else None,
                dropped_count or None,
            )
        )
        if span.time:
            last_timestamp, elapsed_s = span.time, 0.0
        elapsed_s += span.size // stride_bytes / sample_rate
    return marked
