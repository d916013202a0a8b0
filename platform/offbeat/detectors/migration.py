"""The settings of model folders of earlier format versions."""

import json
from pathlib import Path
from typing import Any

VERSION_1 = Path(__file__).with_name("version_1.json")
"""The constants that version 1 kept in code. They are spelled out, so that a new default cannot change an old model."""
VERSION_1_WIDTHS = [16, 32, 64, 128, 256, 512]


def from_version_1(detector: str, settings: dict[str, Any]) -> dict[str, Any]:
    constants = json.loads(VERSION_1.read_text())
    groups = constants["all"] | constants.get(detector, {})
    if detector == "dada" and settings.get("memory_widths") != VERSION_1_WIDTHS:
        groups["live_windows"]["widths"] = [width // 2 for width in VERSION_1_WIDTHS]  # its streams used them all
    if detector == "dada" and not settings.get("memory_widths", True):
        groups["alarm_head"] = {"enabled": False}  # as published, the network's own score decides
    return groups | settings


def from_version_2(detector: str, settings: dict[str, Any]) -> dict[str, Any]:
    """What later versions added is switched off, so that the model scores as it did."""
    added: dict[str, dict[str, Any]] = {
        "weighing": {"untrusted_channel_cost": 0, "certain_power": 0, "warm_up_weight": 1},
        "baseline": {"related_share": 1},
    }
    if detector == "dada":
        added["channel_weights"] = {"command_share": 0}
        added["alarm_head"] = {"plain_flat": 1e9}
        added["live_fusion"] = {"stream_weight": 0, "youth_rows": 0}
    if detector == "mad-gan":
        added["inversion"] = {"retry_above": 0}
    return settings | {group: values | settings.get(group, {}) for group, values in added.items()}
