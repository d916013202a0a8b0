"""Find incidents in time series, with no labels and no training."""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from offbeat.errors import InputError
from offbeat.version import __version__

if TYPE_CHECKING:
    from offbeat.detectors.fleet import load_model as load
    from offbeat.detectors.registry import create
    from offbeat.pipeline.accuracy import evaluate
    from offbeat.pipeline.fit import fit
    from offbeat.report.result import detect

__all__ = ["InputError", "__version__", "create", "detect", "evaluate", "fit", "load"]

# Torch's idle threads spin so long by default that training takes tens of times longer on a busy machine.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

# Resolved on first use, so that `import offbeat` does not pay for torch.
_HOMES = {
    "create": "offbeat.detectors.registry:create",
    "load": "offbeat.detectors.fleet:load_model",
    "fit": "offbeat.pipeline.fit:fit",
    "detect": "offbeat.report.result:detect",
    "evaluate": "offbeat.pipeline.accuracy:evaluate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'offbeat' has no attribute {name!r}")
    return resolve_name(_HOMES[name])
