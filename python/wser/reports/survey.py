"""What a log says: its transmitters, the receivers' outages, and the changes from a baseline."""

from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Any, NamedTuple

import numpy as np

from wser.emissions.columns import Indices
from wser.emissions.grouping import Cluster, group_emissions, match_clusters
from wser.emissions.log_reader import EmissionLog
from wser.emissions.reception import Reception
from wser.emissions.transmitters import describe_transmitter, get_centre_hz, is_established

Summary = dict[str, Any]

_MIN_EXPECTED_COUNT = 3  # of transmissions, whose absence shows that a transmitter is gone
_CONTINUOUS_DUTY_CYCLE = 0.9


class Transmitter(NamedTuple):
    cluster: Cluster
    summary: Summary

    @property
    def indices(self) -> Indices:
        return self.cluster.indices


class Survey(NamedTuple):
    log: EmissionLog
    reception: Reception
    transmitters: list[Transmitter]  # by frequency

    def describe_times(self, **times_s: float) -> Summary:
        """Return NAME_s, from the first run's start, and NAME_utc for each NAME."""
        fields: Summary = {}
        for name, time_s in times_s.items():
            time = datetime.fromtimestamp(time_s, timezone.utc) if self.log.has_utc else None
            fields[f"{name}_s"] = round(time_s - self.reception.start_s, 3)
            fields[f"{name}_utc"] = time and f"{time:%Y-%m-%dT%H:%M:%S.%fZ}"
        return fields


def create_survey(log: EmissionLog) -> Survey:
    survey = Survey(log, Reception(log.runs), [])
    clusters = filter(is_established, group_emissions(log.emissions, log.names))
    for number, cluster in enumerate(sorted(clusters, key=get_centre_hz), 1):
        summary = {"id": number} | _summarise_cluster(survey, cluster)
        survey.transmitters.append(Transmitter(cluster, summary))
    return survey


def _summarise_cluster(survey: Survey, cluster: Cluster) -> Summary:
    log, summary = survey.log, describe_transmitter(cluster, survey.log.names)
    run_indices = np.unique(cluster.get_column("run")).astype(int).tolist()
    runs = [log.runs[index] for index in run_indices]
    observed_s = survey.reception.measure_observed_s(summary["centre_hz"], run_indices)
    duty_cycle = min(1, cluster.bursts.total_s / observed_s) if observed_s else 1
    if duty_cycle > _CONTINUOUS_DUTY_CYCLE or all(run.scan_step_count > 1 for run in runs):
        summary["period_s"] = None  # any period is that of the receiver's retunes
    return summary | {
        "duty_cycle": float(f"{duty_cycle:.4g}"),
        "observed_s": round(observed_s, 3),
        **survey.describe_times(first_seen=cluster.starts[0], last_seen=cluster.stops.max()),
        "logs": list(dict.fromkeys(str(run.path) for run in runs)),
    }


def _select_unmatched(
    survey: Survey, matched: Iterable[int], other: Survey
) -> tuple[list[Summary], list[Summary]]:
    """Return the unmatched transmitters that `other` would have received, and the others."""
    absent: list[Summary] = []
    unobserved: list[Summary] = []
    for index in sorted(set(range(len(survey.transmitters))) - set(matched)):
        summary = survey.transmitters[index].summary
        observed_s = other.reception.measure_observed_s(summary["centre_hz"])
        # A transmitter that was received once or twice is absent from a log of equal length.
        needed_s = summary["observed_s"] * min(1, _MIN_EXPECTED_COUNT / summary["count"]) / 1.1
        is_observed = observed_s > needed_s * (summary["duty_cycle"] <= _CONTINUOUS_DUTY_CYCLE)
        (absent if is_observed else unobserved).append(summary)
    return absent, unobserved


def _compare_surveys(survey: Survey, baseline: Survey) -> Summary:
    current, earlier = ([item.cluster for item in s.transmitters] for s in (survey, baseline))
    matches = match_clusters(current, survey.log.names, earlier, baseline.log.names)
    gone, unobserved = _select_unmatched(baseline, matches.values(), survey)
    new = [item.summary for index, item in enumerate(survey.transmitters) if index not in matches]
    return {"new": new, "gone": gone, "unobserved": unobserved}


def summarise_survey(survey: Survey, baseline: Survey | None = None) -> Summary:
    """Return the document of `wser report --json`."""
    log, reception = survey.log, survey.reception
    grouped_count = sum(len(transmitter.cluster) for transmitter in survey.transmitters)
    summary = {
        **survey.describe_times(start=reception.start_s, stop=reception.stop_s),
        "is_tuned": any(run.is_tuned and run.stop_row > run.first_row for run in log.runs),
        "run_count": len(log.runs),
        "emission_count": len(log.emissions),
        "unassigned_count": len(log.emissions) - grouped_count,
        "transmitters": [transmitter.summary for transmitter in survey.transmitters],
        "outages": [
            {
                "log": str(path),
                **survey.describe_times(start=outage.start_s, stop=outage.stop_s),
                "received_fraction": round(outage.received_fraction, 3),
                "reason": outage.reason,
            }
            for path, outage in reception.list_outages()
        ],
        "warnings": log.warnings + (baseline.log.warnings if baseline else []),
    }
    if not log.runs:
        summary |= {"start_utc": None, "stop_utc": None}
    return summary | (_compare_surveys(survey, baseline) if baseline else {})
