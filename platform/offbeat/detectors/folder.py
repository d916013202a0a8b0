"""The model folder: `config.json` beside `model.safetensors`."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from offbeat.alarms.spot import Tail
from offbeat.data import storage
from offbeat.data.storage import Location
from offbeat.detectors.config import describe
from offbeat.detectors.migration import from_version_1, from_version_2
from offbeat.errors import InputError

FORMAT_VERSION = 3
MANIFEST = "config.json"
TENSORS = "model.safetensors"
SHIPPED = Path(__file__).parent / "dada" / "shipped"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    detector: str
    settings: dict[str, Any]
    channel_count: int | None
    channels: tuple[str, ...] | None
    counters: tuple[str, ...]
    calibration: Tail | None
    provenance: dict[str, Any]
    tensors_sha256: str


def digest(tensors: dict[str, Tensor]) -> str:
    return hashlib.sha256(safetensors.torch.save(tensors)).hexdigest()


def tensor_group(tensors: dict[str, Tensor], group: str) -> dict[str, Tensor]:
    return {name.removeprefix(f"{group}."): tensor for name, tensor in tensors.items() if name.startswith(f"{group}.")}


def check_model_destination(folder: Location) -> None:
    """A model may replace a model, but not somebody's other `config.json`."""
    if storage.exists(folder) and not storage.is_folder(folder):
        raise InputError(f"{storage.shown(folder)} is a file, and a model is a folder. Choose another name.")
    if storage.exists(manifest := storage.join(folder, MANIFEST)) and b"tensors_sha256" not in storage.read_bytes(
        manifest
    ):
        raise InputError(f"{storage.shown(folder)} holds a {MANIFEST} that is not a model's. Choose another folder.")


def write_folder(folder: Location, manifest: Manifest, tensors: dict[str, Tensor]) -> None:
    """Write so that, wherever this is interrupted, the folder holds the whole old model or the whole new one."""
    check_model_destination(folder)
    # The tensors carry a copy of their manifest, which stands in until the second write lands.
    storage.write_bytes(storage.join(folder, TENSORS), pack(manifest, tensors))
    storage.write_bytes(storage.join(folder, MANIFEST), f"{manifest.model_dump_json(indent=2)}\n".encode())


def pack(manifest: Manifest, tensors: dict[str, Tensor]) -> bytes:
    """A whole model as one safetensors file."""
    return safetensors.torch.save(tensors, {MANIFEST: manifest.model_dump_json()})


def unpack(data: bytes) -> tuple[Manifest, dict[str, Tensor]]:
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return _parse(header["__metadata__"][MANIFEST]), safetensors.torch.load(data)


def read_folder(folder: Location) -> tuple[Manifest, dict[str, Tensor]]:
    if not storage.exists(storage.join(folder, MANIFEST)):
        raise InputError(
            f"{storage.shown(folder)} is not a model folder: it has no {MANIFEST}. Name a folder that Offbeat saved."
        )
    text = storage.read_bytes(storage.join(folder, MANIFEST))
    data = storage.read_bytes(storage.join(folder, TENSORS))
    try:
        manifest = _parse(text)
        tensors = safetensors.torch.load(data)
        found = digest(tensors)
        if found != manifest.tensors_sha256:
            manifest = unpack(data)[0]
    except InputError:
        raise
    except ValidationError as error:
        raise _damaged(folder, describe(error)) from None
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, str(error)) from None
    if found != manifest.tensors_sha256:
        raise _damaged(folder, f"{TENSORS} fails its checksum")
    return manifest, tensors


def _parse(text: str | bytes) -> Manifest:
    fields = json.loads(text)
    if fields["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The model has format version {fields['format_version']}, newer than the {FORMAT_VERSION} "
            "that this release reads. Upgrade Offbeat."
        )
    manifest = Manifest.model_validate(fields)
    if manifest.format_version == 1:
        manifest.settings, manifest.format_version = from_version_1(manifest.detector, manifest.settings), 2
    if manifest.format_version == 2:
        manifest.settings, manifest.format_version = from_version_2(manifest.detector, manifest.settings), 3
    return manifest


def _damaged(folder: Location, cause: str) -> InputError:
    return InputError(f"The model in {storage.shown(folder)} is damaged or truncated ({cause}). Copy or save it again.")
