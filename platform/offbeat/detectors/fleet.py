"""A model that holds a baseline for each of many series."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

from torch import Tensor

from offbeat.data import storage
from offbeat.data.series import Series
from offbeat.data.storage import Location
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet_folder import FleetManifest, PackedModels, read_fleet, write_fleet
from offbeat.detectors.folder import Manifest, pack, unpack
from offbeat.detectors.registry import load, rebuild

FITTED = "fitted."


@dataclass(frozen=True, repr=False, eq=False)
class FleetModel:
    """Fitted detectors by series name: `fleet["pump-7"]`. Each is read when it is asked for, and is not kept."""

    manifest: FleetManifest
    packed: PackedModels
    adopt_after: str | int | None = None

    @property
    def name(self) -> str:
        return self.manifest.detector

    @property
    def series_columns(self) -> tuple[str, ...]:
        """The columns that named the series in the fit. A series' name is their cells, joined by spaces."""
        return self.manifest.series_columns

    @cached_property
    def zero_shot(self) -> Detector:
        """What scores the series that have no baseline."""
        return copy.copy(self._shared[0]).adopting_after(self.adopt_after)

    def __len__(self) -> int:
        return len(self.manifest.members)

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest.members)

    def __contains__(self, series: object) -> bool:
        return series in self.manifest.members

    def __getitem__(self, series: str) -> Detector:
        own, tensors = unpack(self.packed.get(self.manifest.members[series].sha256))
        shared, shared_manifest, weights = self._shared
        if _weights(tensors) or own.settings != shared_manifest.settings:
            return rebuild(own, tensors | (_weights(tensors) or weights)).adopting_after(self.adopt_after)
        detector = copy.copy(shared)  # several times quicker than building its network again
        detector.restore_fit(own, tensors)
        return detector.adopting_after(self.adopt_after)

    def __repr__(self) -> str:
        return f"FleetModel({self.name}, {len(self):,} series)"

    def detector_for(self, series: str | None) -> Detector:
        """The series' own baseline, or else `zero_shot`."""
        return self[series] if series is not None and series in self else self.zero_shot

    def adopting_after(self, span: str | int | None) -> Self:
        """The same fleet with another `adopt_after`; or as it is, for None."""
        if span is None:
            return self
        self.zero_shot.adopting_after(span)  # refuses a bad span now
        return replace(self, adopt_after=span)

    def save(self, folder: Location) -> None:
        """Write a model folder that `offbeat.load` opens."""
        write_fleet(folder, self.manifest, self.packed)

    @cached_property
    def _shared(self) -> tuple[Detector, Manifest, dict[str, Tensor]]:
        """The detector is only ever copied, so that no series inherits what another's scoring cached."""
        manifest, tensors = unpack(self.packed.get(self.manifest.tensors_sha256))
        return rebuild(manifest, tensors), manifest, _weights(tensors)


Model: TypeAlias = Detector | FleetModel


def load_model(folder: Location | None = None) -> Model:
    """Open a model folder, by default the shipped DADA. One that `fit --series` wrote gives a `FleetModel`."""
    if folder is None or (manifest := read_fleet(folder)) is None:
        return load(folder)
    return FleetModel(manifest, PackedModels(storage.absolute(folder)))


def detector_for(model: Model, series: str | None) -> Detector:
    return model.detector_for(series) if isinstance(model, FleetModel) else model


def by_detector(model: Model, series: Sequence[Series]) -> Iterator[tuple[Detector, Sequence[Series]]]:
    """Each detector with the series that it scores. Baselines are read one at a time."""
    if not isinstance(model, FleetModel):
        yield model, series
        return
    if unknown := [one for one in series if one.name not in model]:
        yield model.zero_shot, unknown
    yield from ((model.detector_for(one.name), [one]) for one in series if one.name in model)


def export_model(model: Model) -> tuple[Any, Any]:
    """Plain data for another process, where `rebuild_model` puts it on that process's device.

    The first part tells the model from any other.
    """
    return ((model.manifest, model.adopt_after), model.packed) if isinstance(model, FleetModel) else model.export()


def rebuild_model(description: Any, content: Any) -> Model:
    if isinstance(description, Manifest):
        return rebuild(description, content)
    manifest, adopt_after = description
    return FleetModel(manifest, content, adopt_after)


def pack_baseline(detector: Detector, has_own_weights: bool) -> bytes:
    """Without weights of its own, it is read with those of the fleet's shared model."""
    manifest, tensors = detector.export()
    return pack(manifest, {name: one for name, one in tensors.items() if has_own_weights or name.startswith(FITTED)})


def _weights(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in tensors.items() if not name.startswith(FITTED)}
