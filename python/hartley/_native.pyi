from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Channels = list[tuple[str, str, float, float]]  # Name, unit, gain and zero.
_Clock = tuple[int, int, int, bool]  # Kind, rows, seconds, and whether it is relative.
_Image = tuple[int, int]  # Width and height, or both 0.
_Anchors = list[tuple[int, int]]

version: str

class Description:
    def __init__(
        self,
        type: int,
        channels: _Channels,
        clock: _Clock,
        labels: dict[str, str],
        image: _Image,
        /,
    ) -> None: ...
    def parts(self) -> tuple[int, _Channels, _Clock, dict[str, str], _Image]: ...

class Rows:
    description: Description
    def __init__(self, description: Description, /) -> None: ...
    def add(
        self, first: int, samples: bytes, times: bytes, anchors: _Anchors, breaks: list[int], /
    ) -> None: ...
    def take(self) -> tuple[int, NDArray[np.uint8], NDArray[np.int64], _Anchors, list[int]]: ...
    def annotations(self) -> list[tuple[int, int, str, int | None]]: ...

class Flags:
    missing: list[str]
    skip_bad_lines: bool

def default_measures() -> list[str]: ...

# For each SPEC: its alias, its hop or 0 with no window, its bins or 0 if it is one number, its
# values in a row or as one float, and how many have each reason.
def measure(
    array: Any,
    rows: int,
    channels: int,
    specs: list[str],
    window: str,
    hop: str,
    rate: str,
    device: str,
    /,
) -> list[tuple[str, int, int, float | NDArray[np.float64], list[tuple[str, int]]]]: ...
def distance(
    arrays: list[tuple[Any, int]], references: int, symbols: str, device: str, /
) -> NDArray[np.float64]: ...
def compress(
    array: Any,
    description: Description,
    times: NDArray[np.int64],
    anchors: _Anchors,
    breaks: list[int],
    codec: str,
    device: str,
    /,
) -> bytes: ...
def decompress(file: NDArray[np.uint8], device: str, /) -> Rows: ...

# Whether `given` can have become the rows of a whole frame from its row `first`, under this bound.
def matches_frame(given: NDArray[Any], frame: NDArray[Any], first: int, bound: str, /) -> bool: ...
def load(
    path: str | PathLike[str], flags: Flags, columns: list[str], annotator: str, takes_all: bool, /
) -> tuple[list[Rows], list[str]]: ...
def times_at(rate: str, anchors: _Anchors, count: int, /) -> NDArray[np.int64]: ...
def parse_duration(text: str, /) -> int: ...
