import json

import numpy as np
import pytest

import offbeat
from offbeat import InputError
from samples import sines


@pytest.fixture
def folder(tmp_path):
    offbeat.create("maf-lstm", "debug").fit(sines(200)).save(tmp_path)
    return tmp_path


def test_a_model_is_json_and_safetensors(folder):
    assert sorted(path.name for path in folder.iterdir()) == ["config.json", "model.safetensors"]


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_truncated_file_is_reported(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-40])
    with pytest.raises(InputError, match="damaged or truncated"):
        offbeat.load(folder)


def test_a_newer_format_is_reported(folder):
    (folder / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        offbeat.load(folder)


def test_a_save_cut_off_between_its_two_files_opens_as_the_new_model(folder):
    old_config, new = (folder / "config.json").read_text(), offbeat.create("mad-gan", "debug").fit(sines(200))
    new.save(folder)
    (folder / "config.json").write_text(old_config)
    assert np.array_equal(offbeat.load(folder).decision_function(sines(100)), new.decision_function(sines(100)))


def test_another_programs_config_is_not_overwritten(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="not a model's"):
        offbeat.load().save(tmp_path)
