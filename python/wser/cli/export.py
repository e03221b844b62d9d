"""`wser export`."""

from pathlib import Path
from typing import Annotated

import typer

from wser.cli.dataset_options import Classes, SnrRange, Split, select_dataset_rows
from wser.cli.interrupts import handle_interrupts
from wser.cli.options import Overwrite
from wser.errors import WserError, make_unknown_name_error
from wser.files import atomic_path, reserve_outputs

_PICKLE_SUFFIXES, _SIGMF_SUFFIXES = (".pkl", ".pickle"), (".sigmf-meta", ".sigmf-data")


def export(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help="A model's name or file, or a dataset file.")],
    out: Annotated[
        Path, typer.Argument(help="NAME.onnx for a model; NAME.pkl or NAME.sigmf-meta for data.")
    ],
    precision: Annotated[str, typer.Option(help="Of a model: fp32 or int8.")] = "fp32",
    snr: SnrRange = None,
    split: Split = None,
    classes: Classes = None,
    overwrite: Overwrite = False,
) -> None:
    """Export a model to ONNX, or a dataset to a RadioML pickle or SigMF."""
    suffix = out.suffix.lower()
    if suffix not in (".onnx", *_PICKLE_SUFFIXES, *_SIGMF_SUFFIXES):
        raise WserError(f"{out}: end the name in .onnx for a model, .pkl or .sigmf-meta for data")
    if suffix == ".onnx":
        if snr or split or classes:
            raise WserError(
                "--snr, --split and --classes choose a dataset's frames: leave them out"
            )
        _export_model(source, out, precision.lower(), overwrite)
        return

    from wser.data.datasets import open_dataset
    from wser.data.datasets.export import export_pickle, export_sigmf, get_sigmf_paths

    output_paths = (out,) if suffix in _PICKLE_SUFFIXES else get_sigmf_paths(out)
    context.with_resource(reserve_outputs(*output_paths, overwrite=overwrite))
    with handle_interrupts(), open_dataset(source) as dataset:
        rows = select_dataset_rows(dataset, split, snr, classes)
        (export_pickle if suffix in _PICKLE_SUFFIXES else export_sigmf)(dataset, rows, out)
    print(f"Wrote {len(rows):,} frames to {' and '.join(map(str, output_paths))}.")


def _export_model(name: str, out: Path, precision: str, overwrite: bool) -> None:
    from wser.engine.portable import export_portable_graph
    from wser.nets.model_file import read_model

    if precision not in ("fp32", "int8"):
        raise make_unknown_name_error("precision", precision, ("fp32", "int8"))
    with reserve_outputs(out, overwrite=overwrite):
        graph = export_portable_graph(read_model(name), precision)
        with atomic_path(out) as temporary_path:
            temporary_path.write_bytes(graph)
    print(f"Wrote {name} to {out}, in {precision}.")
