"""Making and saving figures without pyplot's global state or a display."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from wser.errors import WserError
from wser.files import atomic_path

_FORMATS = (".png", ".svg", ".pdf", ".jpg")


def check_image_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise WserError(f"{path}: an image's name must end in {', '.join(_FORMATS)}")


@contextmanager
def create_figure_file(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure, sized in inches, and save it afterwards."""
    check_image_path(path)
    with matplotlib.rc_context({"text.parse_math": False}):  # users' names stay text
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        with atomic_path(path) as temporary_path:
            figure.savefig(temporary_path, format=path.suffix[1:].lower())
