"""Detectors by name, and from model folders."""

from pkgutil import resolve_name
from typing import Any

from torch import Tensor

from offbeat.data import storage
from offbeat.data.storage import Location
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet_folder import read_fleet
from offbeat.detectors.folder import SHIPPED, Manifest, read_folder
from offbeat.errors import InputError

DETECTORS = {
    "dada": "offbeat.detectors.dada.detector:Dada",
    "anomaly-transformer": "offbeat.detectors.anomaly_transformer:AnomalyTransformer",
    "mad-gan": "offbeat.detectors.mad_gan:MadGan",
    "maf-lstm": "offbeat.detectors.maf_lstm:MafLstm",
}


def detector_type(name: str) -> type[Detector]:
    if name not in DETECTORS:
        raise InputError(f"There is no detector {name!r}. Choose from {', '.join(DETECTORS)}.")
    return resolve_name(DETECTORS[name])


def create(name: str, preset: str = "default", **settings: Any) -> Detector:
    """A new detector. DADA starts from the shipped weights when the settings leave its architecture unchanged."""
    kind = detector_type(name)
    return kind.new(kind.config_type.from_preset(preset, **settings))


def load(folder: Location | None = None) -> Detector:
    """Open the folder of one detector, by default the shipped DADA."""
    if folder is not None and read_fleet(folder):
        raise InputError(
            f"{storage.shown(folder)} holds a baseline for each series of a fleet, and one model is needed here. "
            "Save one with `offbeat.load(FOLDER)[SERIES].save(...)`."
        )
    return rebuild(*read_folder(SHIPPED if folder is None else folder))


def rebuild(manifest: Manifest, tensors: dict[str, Tensor], **settings: Any) -> Detector:
    """The inverse of `Detector.export`. Changed settings act on the scores, and the calibration stays as saved."""
    kind = detector_type(manifest.detector)
    return kind(kind.config_type.from_preset(**manifest.settings).updated(**settings)).restore(manifest, tensors)
