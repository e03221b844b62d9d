"""A federation's output: a line for each event, and a plot of accuracy by round."""

from pathlib import Path
from typing import Any

Report = dict[str, Any]


def format_bytes(count: int) -> str:
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def format_round_lines(record: Report) -> list[str]:
    parts = [f"round {record['round']:>3}"]
    if "clients" in record:
        parts.append(
            f"{len(record['clients'])} of {len(record['clients']) + len(record['dropped'])} clients"
        )
    if record["accuracy"] is not None:
        parts.append(f"accuracy {record['accuracy']:.1%}")
    if "clients" in record:
        parts += [
            f"{format_bytes(record[f'bytes_{direction}'])} {direction}"
            for direction in ("up", "down")
        ]
        parts.append(f"{record['seconds']:.1f} s")
    if record.get("reason"):
        parts.append(f"not published: {record['reason']}")
    dropped = [f"  dropped {name}: {reason}" for name, reason in record.get("dropped", {}).items()]
    return ["  ".join(parts), *dropped]


def format_event(event: Report) -> str:
    """Describe a line of the coordinator's log."""
    if event["event"] == "round":
        return "\n".join(format_round_lines(event))
    if event["event"] == "start":
        scope = " (this machine only)" * event["listen"].startswith("127.")
        return (
            f"listening on {event['listen']}{scope} with {event['strategy']}, after round "
            f"{event['round']}, at accuracy {event['accuracy']:.1%}"
        )
    return event["text"]


def plot_rounds(reports: list[Report], title: str, path: Path) -> None:
    from matplotlib.ticker import MaxNLocator

    from wser.reports.figure import create_figure_file

    with create_figure_file(path, 8, 5) as figure:
        axes = figure.subplots()
        for report in reports:
            rounds = report["rounds"]
            axes.plot(
                [record["round"] for record in rounds],
                [100 * record["accuracy"] for record in rounds],
                ".-" if "clients" in rounds[0] else ".--",
                label=f"{report['strategy']}: {report['accuracy']:.1%}, "
                f"{format_bytes(report['bytes'])} sent",
            )
        axes.set(xlabel="Round", ylabel="Test accuracy (%)", ylim=(0, 100), title=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        axes.legend()
