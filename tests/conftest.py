import shlex
from functools import cache

import pytest
from hypothesis import settings

import offbeat
from local_cluster import embedded_cluster
from offbeat.cli.app import main
from offbeat.detectors.registry import DETECTORS
from samples import sines

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

BRIEF = {"dada": {}, "anomaly-transformer": {"steps": 250}, "mad-gan": {}, "maf-lstm": {"steps": 400}}


@cache
def _fitted(name):
    return offbeat.create(name, **BRIEF.get(name, {})).fit(sines(3000, seed=99))


@pytest.fixture(params=DETECTORS)
def fitted(request):
    """Each registered detector, fitted on three sines. Tests must not change it."""
    return _fitted(request.param)


@pytest.fixture(params=["zero-shot", *DETECTORS])
def ready(request):
    """The shipped DADA as it comes, and each detector fitted."""
    return offbeat.load() if request.param == "zero-shot" else _fitted(request.param)


@pytest.fixture(scope="module")
def cluster():
    with embedded_cluster():
        yield


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output

    return run_command
