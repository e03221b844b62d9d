"""A transmitter's description, for `wser report` and the live table."""

from typing import Any

import numpy as np

from wser.emissions.columns import find_mode
from wser.emissions.grouping import Cluster

_MIN_CONFIDENCE, _MIN_DURATION_S, _MAX_SPAN_OF_THREE_S = 0.8, 2, 3600
_MEDIAN_KEYS = (
    "width_hz",
    "duration_s",
    "snr_db",
    "power_dbfs",
    "confidence",
    "symbol_rate_hz",
    "deviation_hz",
    "pulse_width_s",
)


def is_established(cluster: Cluster) -> bool:
    """Return False for brief, uncertain and isolated emissions, which are mostly false alarms."""
    return bool(
        cluster.get_column("confidence").max() >= _MIN_CONFIDENCE
        or cluster.bursts.total_s >= _MIN_DURATION_S
        or (cluster.starts[2:] - cluster.starts[:-2] <= _MAX_SPAN_OF_THREE_S).any()
        or (len(cluster) > 3 and cluster.period_s)
    )


def get_centre_hz(cluster: Cluster) -> float:
    """Return the midpoint of the quartiles, which for a pair of tones is between them."""
    return float(np.quantile(cluster.centres_hz, (0.25, 0.75)).mean())


def describe_transmitter(cluster: Cluster, names: list[str]) -> dict[str, Any]:
    """A measurement or system that under a third of the emissions have is None."""
    is_family = cluster.get_column("family") == cluster.family
    systems = cluster.get_column("system")
    system = find_mode(systems)
    has_system = system is not None and 3 * (systems == system).sum() >= len(cluster)
    third = max(1, len(cluster) // 3)
    drift_hz = np.median(cluster.centres_hz[-third:]) - np.median(cluster.centres_hz[:third])
    description = {
        "centre_hz": round(get_centre_hz(cluster), 1),
        "label": names[find_mode(cluster.get_column("label")[is_family]) or 0],
        "family": names[cluster.family or 0],
        "system": names[system or 0] if has_system else None,
        "count": len(cluster.transmissions.starts),
        "emission_count": len(cluster),
        "period_s": cluster.period_s and round(cluster.period_s, 4),
        "drift_hz": round(float(drift_hz), 1),
    }
    for key in _MEDIAN_KEYS:
        values = cluster.get_column(key)
        values = values[~np.isnan(values)]
        is_measured = 3 * len(values) >= len(cluster)
        description[key] = float(f"{np.median(values):.6g}") if is_measured else None
    return description
