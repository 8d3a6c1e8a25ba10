"""Reading files, with the readers of the `hartley` command."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import dtype_of
from ._recording import Image, Recording, image_of, take
from ._times import RateLike, rate_of
from .errors import _with_keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(TypedDict, total=False):
    """Each is the command's flag of the same name."""

    columns: Sequence[str | int]
    format: str
    dtype: DTypeLike
    channels: int
    rate: RateLike
    start: str
    axis: int
    image: Image
    timezone: str
    separator: str
    decimal: str
    header_line: int
    skip_lines: int
    skip_bad_lines: bool
    missing: str | float | Sequence[str | float]
    time: str | int | Sequence[str | int]
    time_unit: str
    dates: str
    encoding: str
    annotator: str
    quiet: bool


def load(path: str | os.PathLike[str], **options: "Unpack[Options]") -> Recording:
    """Reads a table, WAV, FLAC, NPY, EDF, BDF, WFDB, .hty or raw file.

    It says on stderr what it took and skipped, unless `quiet`. Of several rates it takes the one
    with the most samples, or else `rate`.
    """
    return _load(path, dict(options), False)[0]


def load_all(path: str | os.PathLike[str], **options: "Unpack[Options]") -> list[Recording]:
    """As `load`, with one recording for each of the file's rates."""
    return _load(path, dict(options), True)


def _texts(value: Any) -> list[str]:
    return [str(each) for each in ([value] if np.ndim(value) == 0 else value)]


def _type_name(dtype: Any) -> str:
    own = dtype_of(dtype)
    return f"{own.kind}{8 * own.itemsize}" if own.isnative else own.str


def _load(
    path: str | os.PathLike[str], options: dict[str, Any], takes_all: bool
) -> list[Recording]:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"unknown option {min(unknown)!r}; use one of {known}")
    path = os.path.expanduser(path)
    if path != "-":
        os.stat(path)
    options = {name: value for name, value in options.items() if value is not None}
    is_quiet = options.pop("quiet", False)
    columns = _texts(options.pop("columns", []))
    annotator = options.pop("annotator", "")
    flags = _native.Flags()
    flags.missing = _texts(options.pop("missing", []))
    flags.skip_bad_lines = bool(options.pop("skip_bad_lines", False))
    if "dtype" in options:
        options["dtype"] = _type_name(options["dtype"])
    if "rate" in options:
        options["rate"] = rate_of(options["rate"])
    if "image" in options:
        options["image"] = "{}x{}".format(*image_of(options["image"]))
    for name, value in options.items():
        setattr(flags, name, ",".join(_texts(value)))
    parts, notes = _native.load(path, flags, columns, annotator, takes_all)
    for note in [] if is_quiet else notes:
        print(f"hartley: {path}: {_with_keywords(note)}", file=sys.stderr)
    return [take(rows) for rows in parts]
