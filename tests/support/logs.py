"""Synthetic logs, in the released format unless a test adds keys."""

import json
from datetime import datetime, timedelta, timezone

from wser.families import get_family

START = datetime(2030, 1, 1, tzinfo=timezone.utc)
CENTRE_HZ = 433.92e6


def format_time(time_s):
    return f"{START + timedelta(seconds=float(time_s)):%Y-%m-%dT%H:%M:%S.%fZ}"


def create_bursts(starts, offset_hz, label="OOK", power_dbfs=-30, duration_s=0.1, **fields):
    """Return emissions without ids. `offset_hz` and `power_dbfs` may be functions of the time."""
    bursts, width_hz = [], fields.pop("width_hz", 10e3)
    for start_s in map(float, starts):
        offset, power = (
            float(value(start_s) if callable(value) else value) for value in (offset_hz, power_dbfs)
        )
        bursts.append(
            {
                "final": True,
                "start_s": start_s,
                "duration_s": duration_s,
                "time_utc": format_time(start_s),
                "f_low_hz": offset - width_hz / 2,
                "f_high_hz": offset + width_hz / 2,
                "centre_hz": CENTRE_HZ + offset,
                "label": label,
                "family": get_family(label),
                "confidence": 0.95,
                "snr_db": power + 50,
                "power_dbfs": power,
            }
            | fields
        )
    return bursts


def create_event(event, time_s, **fields):
    return {"event": event, "time_utc": format_time(time_s)} | fields


def create_run(bursts, start_s=0, stop_s=3600, events=(), has_stop=True, **start_fields):
    """Return a run's records in order of time. Burst times count from START."""
    fields = {"source": "rtlsdr", "sample_rate": 2.4e6, "tuned_hz": CENTRE_HZ} | start_fields
    emissions = [
        burst | {"id": index, "start_s": burst["start_s"] - start_s}
        for index, burst in enumerate(sorted(bursts, key=lambda burst: burst["start_s"]))
    ]
    return [
        create_event("start", start_s, **fields),
        *sorted([*emissions, *events], key=lambda record: record["time_utc"] or ""),
        *[create_event("stop", stop_s, reason="interrupted")] * has_stop,
    ]


def write_log(path, *runs):
    path.write_text("".join(json.dumps(record) + "\n" for run in runs for record in run))
    return path
