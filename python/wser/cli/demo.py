"""`wser demo`."""

import os
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wser.cli.installation import GNURADIO_REMEDIATION
from wser.cli.options import (
    AsJson,
    Device,
    Overwrite,
    Precision,
    Threads,
    create_console,
    print_json,
)
from wser.errors import WserError
from wser.files import reserve_outputs

if TYPE_CHECKING:
    from wser.reports.demo import Frames

_FRAMES_PER_SIGNAL = 64
_MAX_DEFAULT_PLOTS = 10_000


def demo(
    snr: Annotated[float, typer.Option(min=-20, max=20, help="In dB, as RML22 labels it.")] = 4,
    plot: Annotated[
        Path | None, typer.Option(help="Save the plot here. [default: a new wser-demo.png]")
    ] = None,
    device: Device = "auto",
    precision: Precision = "auto",
    threads: Threads = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Denoise and label ten generated signals in a GNU Radio flowgraph."""
    os.environ["GR_CONF_LOG_LOG_FILE"] = "stderr"  # GNU Radio logs to standard output
    try:
        from gnuradio.wser._tools.demo_flowgraph import denoise_and_classify
    except ImportError as error:
        raise WserError(
            f"the demo needs the GNU Radio blocks ({error}): {GNURADIO_REMEDIATION}"
        ) from None
    from wser.reports.demo import build_demo_table, plot_demo
    from wser.reports.figure import check_image_path
    from wser.training.metrics import compute_denoising_errors, compute_gain_db

    if plot:
        check_image_path(plot)
    with ExitStack() as locks:
        locks.enter_context(reserve_outputs(plot, overwrite=overwrite))
        plot = plot or _reserve_default_plot_path(locks)
        classes, noisy, clean = _generate_signals(snr)
        model, enhanced, decisions = denoise_and_classify(noisy, device, precision, threads)
        rows = [
            {
                "sent": name,
                "decided": decision["label"],
                "confidence": decision["confidence"],
                "denoising_gain_db": compute_gain_db(
                    compute_denoising_errors(noisy[index], enhanced[index], clean[index])
                ),
            }
            for index, (name, decision) in enumerate(zip(classes, decisions, strict=True))
        ]
        plot_demo(rows, clean, noisy, enhanced, plot)
    correct_count = sum(row["sent"] == row["decided"] for row in rows)
    if as_json:
        model_fields = {"model": model.name, "device": model.device, "precision": model.precision}
        results = {"signals": rows, "right": correct_count, "picture": str(plot.absolute())}
        print_json(model_fields | {"snr_db": snr} | results)
        return
    output = create_console()
    output.print(build_demo_table(rows))
    output.print(
        f"\n{correct_count} of {len(rows)} right at {snr:g} dB. Picture: {plot}", soft_wrap=True
    )


def _reserve_default_plot_path(locks: ExitStack) -> Path:
    """Lock and return the first wser-demo[-N].png that neither exists nor is locked."""
    directory = Path() if os.access(".", os.W_OK) else Path(tempfile.mkdtemp(prefix="wser-"))
    for index in range(1, _MAX_DEFAULT_PLOTS + 1):
        path = directory / (f"wser-demo-{index}.png" if index > 1 else "wser-demo.png")
        if not path.is_symlink():
            with suppress(WserError):
                locks.enter_context(reserve_outputs(path, overwrite=False))
                return path
    raise WserError(f"cannot create a new wser-demo-N.png in {directory.absolute()}: pass --plot")


def _generate_signals(snr_db: float) -> tuple[tuple[str, ...], "Frames", "Frames"]:
    """Return RML22's classes, with noisy and clean frames of each."""
    import torch

    from wser.recipes import load_recipe
    from wser.signals.random_generator import RandomGenerator
    from wser.signals.source import DataRecipe, FrameSource

    recipe = load_recipe(DataRecipe, "rml22")
    source, rng = FrameSource(recipe), RandomGenerator(0)
    snrs_db = torch.full((_FRAMES_PER_SIGNAL, 1), float(snr_db))
    batches = [
        source.generate_class_frames(label, rng, snrs_db) for label in range(len(recipe.classes))
    ]
    noisy = torch.stack([frames.iq for frames in batches])
    clean = torch.stack([frames.clean for frames in batches])
    return recipe.classes, noisy.numpy(), clean.numpy()
