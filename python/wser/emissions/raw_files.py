"""One emission's samples as a raw file, named so that rtl_433 and we read its rate."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from wser.data.recordings.datatype import RAW_FORMATS
from wser.dsp.tuner import Samples
from wser.emissions.extraction import Extraction
from wser.files import atomic_path

SIGMF = "sigmf"
OUTPUT_FORMATS = (SIGMF, "cu8", "cs8", "cs16", "cf32")
_INTEGER_PEAK = 0.9  # of full scale


def get_file_name(extraction: Extraction, output_format: str) -> str:
    """It has no label, because rtl_433 takes `am` and `fm` in a name for sample formats."""
    name = f"emission_{extraction.emission['id']}"
    if output_format == SIGMF:
        return f"{name}.sigmf-meta"
    if extraction.centre_hz and extraction.centre_hz > 0:
        name += f"_{np.format_float_positional(extraction.centre_hz / 1e6, 6, trim='-')}MHz"
    rate = np.format_float_positional(extraction.output_rate / 1e3, 6, trim="-")
    return f"{name}_{rate}ksps.{output_format}"


def write_raw(path: Path, output_format: str, read_chunks: Callable[[], Iterable[Samples]]) -> None:
    """Integers are scaled to near full scale, which takes a first pass over the samples."""
    datatype, gain, offset = RAW_FORMATS[output_format], 1.0, 0.0
    if is_integer := datatype.kind != "f":
        peak = max(float(np.abs(chunk).max(initial=1e-37)) for chunk in read_chunks())
        full_scale = 2 ** (8 * datatype.size - 1) - 0.5
        gain, offset = _INTEGER_PEAK * full_scale / peak, full_scale * (datatype.kind == "u")
    with atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        for chunk in read_chunks():
            values = chunk.view(np.float32)
            stored = np.rint(values.astype(float) * gain + offset) if is_integer else values
            file.write(stored.astype(datatype.component_dtype).tobytes())
