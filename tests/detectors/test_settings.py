"""Grouped settings: their names, their limits, and that they reach the scores."""

import json
from pathlib import Path

import numpy as np
import pytest

import offbeat
from offbeat import InputError
from offbeat.cluster.sweep.space import Space
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.fusion import FusionSettings
from offbeat.detectors.folder import FORMAT_VERSION, SHIPPED, pack, unpack
from offbeat.detectors.migration import VERSION_1
from offbeat.detectors.registry import DETECTORS, detector_type, rebuild
from offbeat.pipeline.finetune import for_finetuning
from offbeat.settings import groups_of
from samples import sines, spiked

VALUES = spiked(sines(900, 1), 700, size=6)
QUICK = {"line.calibration_series": 4, "line.calibration_rows": 1024}


def changed(**settings):
    return rebuild(*offbeat.load().export(), **settings)


def streamed(detector):
    return detector.stream().update(VALUES)


@pytest.mark.parametrize("settings", [{"fusion.head_weight": 8}, {"fusion": {"head_weight": 8}}])
def test_one_setting_changes_and_its_group_keeps_the_rest(settings):
    base = changed(**{"fusion.lone_weight": 7})
    expected = FusionSettings(head_weight=8, lone_weight=7)
    assert rebuild(*base.export(), **settings).config.fusion == expected
    assert for_finetuning(base, **settings).config.fusion == expected
    assert Space.around(base.config, settings).base.fusion == expected


@pytest.mark.parametrize(
    "changes", [{"fusion.head_weight": [7, 8]}, {"fusion": {"head_weight": {"low": 1, "high": 7}}}]
)
def test_a_sweep_searches_a_grouped_setting(changes):
    space = Space.around(DadaConfig(), changes | {"points.order": {"low": 4, "high": 40}})
    config = space.config(space.first())
    assert (config.fusion.head_weight, config.points.order) == (7, 24)


def test_the_command_line_sets_a_grouped_setting(run):
    np.save("rows.npy", sines(200))
    run("fit rows.npy --detector maf-lstm --preset debug --set covariance.shrinkage=0.5 --out model")
    saved = json.loads(Path("model/config.json").read_text())
    assert saved["settings"]["covariance"] == {"shrinkage": 0.5, "min_variance": 0.01}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fusion.weight": 1}, "no setting 'fusion.weight'. Choose from fusion.head_weight"),
        ({"fusion": {"weight": 1}}, "no setting 'fusion.weight'"),
        ({"fuson.head_weight": 1}, r"no setting 'fuson.head_weight'.* fusion\.\*"),
        ({"window.rows": 1}, "no setting 'window.rows'"),
        ({"fusion": 1}, "'fusion' is a group.*fusion.head_weight"),
        ({"fusion.head_weight": -1}, "head_weight.*greater than or equal to 0"),
        ({"fusion.head_weight": float("nan")}, "head_weight"),
        ({"points.roughness_low": 2}, "roughness_low must be less than roughness_high"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        offbeat.create("dada", **settings)


@pytest.mark.parametrize("name", DETECTORS)
def test_every_grouped_setting_is_described_and_bounded(name):
    for group in groups_of(detector_type(name).config_type).values():
        for field in group.model_json_schema()["properties"].values():
            assert field["description"]
            if field.get("type") in ("number", "integer"):
                assert "enum" in field or {"minimum", "maximum"} <= field.keys()


def test_a_changed_group_is_calibrated_again_and_saved(tmp_path):
    plain, detector = offbeat.create("dada", **QUICK), offbeat.create("dada", **QUICK, fusion={"head_weight": 30})
    assert detector.calibration.floor > plain.calibration.floor != offbeat.create("dada").calibration.floor
    detector.save(tmp_path)
    assert np.array_equal(offbeat.load(tmp_path).decision_function(VALUES), detector.decision_function(VALUES))


@pytest.mark.parametrize(
    "name", ["live_windows.knee", "live_windows.taper", "live_fusion.head_weight", "live_prior.floor"]
)
def test_a_live_setting_reaches_the_stream(name):
    assert not np.allclose(streamed(changed(**{name: 2})), streamed(offbeat.load()), equal_nan=True)


def test_a_stream_uses_half_of_each_memory_width():
    narrow = streamed(changed(memory_widths=(16, 64)))
    assert np.array_equal(narrow, streamed(changed(**{"live_windows.widths": (8, 32)})), equal_nan=True)
    assert not np.allclose(narrow, streamed(offbeat.load()), equal_nan=True)


def test_without_memory_widths_a_stream_has_the_networks_own_score():
    detector = offbeat.create("dada", memory_widths=(), alarm_head={"enabled": False}, **QUICK)
    whole, stream = streamed(detector), detector.stream()
    assert np.isnan(whole).sum() == 256
    assert 700 <= np.nanargmax(whole) < 732
    assert np.nanmax(whole) > 1
    parts = [stream.update(part) for part in np.split(VALUES, [5, 250, 257, 701])]
    np.testing.assert_allclose(np.concatenate(parts), whole, atol=1e-4)


def test_the_shipped_model_saves_every_setting():
    saved = json.loads((SHIPPED / "config.json").read_text())
    assert saved["format_version"] == FORMAT_VERSION
    assert saved["settings"] == offbeat.load().config.model_dump(mode="json")


def as_version_1(detector):
    """Packed, as a stream store holds it."""
    manifest, tensors = detector.export()
    settings = {name: value for name, value in manifest.settings.items() if not isinstance(value, dict)}
    return pack(manifest.model_copy(update={"format_version": 1, "settings": settings}), tensors)


def test_a_version_1_model_gets_the_constants_of_its_release():
    constants = json.loads(VERSION_1.read_text())
    manifest, _ = unpack(as_version_1(offbeat.load()))
    assert manifest.format_version == FORMAT_VERSION
    for group, values in (constants["all"] | constants["dada"]).items():
        assert {name: manifest.settings[group][name] for name in values} == values


def test_a_version_1_stream_uses_all_widths_whatever_its_memory_widths():
    usual, narrow = (rebuild(*unpack(as_version_1(one))) for one in (offbeat.load(), changed(memory_widths=(16,))))
    assert np.array_equal(streamed(narrow), streamed(usual), equal_nan=True)
