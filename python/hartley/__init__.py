"""Entropy measures and lossless compression for sensor signals, and the client of the daemon."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import errors
from ._codec import compress, decompress
from ._distance import distance
from ._files import load, load_all
from ._measure import measure
from ._native import version as __version__
from ._recording import Annotation, Channel, Recording
from .errors import Error, ResultWarning

if TYPE_CHECKING:
    from ._aio import AsyncClient, AsyncWriter
    from ._alerts import Alert, AlertListing, Baseline, Rule, RuleOutcome, Silence, Watch
    from ._append import Appended
    from ._client import Client
    from ._history import Series
    from ._streams import LossyRange, Results, Stream
    from ._writer import Writer

__all__ = [
    "Alert",
    "AlertListing",
    "Annotation",
    "Appended",
    "AsyncClient",
    "AsyncWriter",
    "Baseline",
    "Channel",
    "Client",
    "Error",
    "LossyRange",
    "Recording",
    "ResultWarning",
    "Results",
    "Rule",
    "RuleOutcome",
    "Series",
    "Silence",
    "Stream",
    "Watch",
    "Writer",
    "__version__",
    "compress",
    "decompress",
    "distance",
    "errors",
    "load",
    "load_all",
    "measure",
]

# gRPC is slow to import and starts threads, so only those who use a daemon pay for it.
_LAZY = {
    "Alert": "_alerts",
    "AlertListing": "_alerts",
    "Appended": "_append",
    "AsyncClient": "_aio",
    "AsyncWriter": "_aio",
    "Baseline": "_alerts",
    "Client": "_client",
    "LossyRange": "_streams",
    "Results": "_streams",
    "Rule": "_alerts",
    "RuleOutcome": "_alerts",
    "Series": "_history",
    "Silence": "_alerts",
    "Stream": "_streams",
    "Watch": "_alerts",
    "Writer": "_writer",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'hartley' has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
