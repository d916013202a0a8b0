"""Reservations, and requests that cannot be met, on one node that declares two CPUs and a GPU."""

import logging

import pytest
import ray
import torch

import offbeat
from local_cluster import embedded_cluster
from offbeat import hardware
from offbeat.alarms.rules import Rules
from offbeat.cluster import capacity, devices, internals, waiting
from offbeat.cluster.fleet.scorer import Scorer
from offbeat.cluster.sharing import SharedFolder
from offbeat.cluster.train import Workers
from offbeat.data.options import ReadOptions
from offbeat.serving import deployments
from offbeat.serving.settings import Settings
from programs import wait_until
from samples import frame, sines

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("node")]


@pytest.fixture(scope="module")
def node():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2, "GPU": 1}')
        with embedded_cluster():
            yield


@pytest.fixture(autouse=True)
def impatient(node, monkeypatch):
    monkeypatch.setattr(waiting, "BUSY_SECONDS", 0.5)
    wait_until(lambda: ray.available_resources().get("CPU") == 2)


@pytest.fixture
def fixed(monkeypatch):
    """The same node, as if `ray start --head` had started it."""
    monkeypatch.setattr(capacity, "is_embedded", lambda: False)
    monkeypatch.setattr(waiting, "JOINING_SECONDS", 0)
    wait_until(internals.lacks_autoscaler)


@pytest.fixture
def growing(monkeypatch):
    """As if it had an autoscaler, which has reached its limit."""
    monkeypatch.setattr(capacity, "is_embedded", lambda: False)
    monkeypatch.setattr(internals, "lacks_autoscaler", lambda: False)


def replica_cpus(replicas):
    return deployments._replica_size(deployments.ONLINE, Settings(max_replicas=replicas))[1]


@pytest.mark.parametrize("workers", [1, 2, 3, 16, 300])
def test_any_number_of_workers_or_replicas_fits_the_embedded_cluster(workers):
    assert capacity.room_for(Workers(workers, False).settled().bundle()) >= workers
    assert capacity.room_for({"CPU": replica_cpus(workers)}) >= 2 * workers


def test_on_a_cluster_that_can_grow_each_thread_reserves_a_cpu(growing):
    assert Workers(16).bundle() == {"CPU": 1}
    assert Workers(16, True, threads=3).bundle() == {"CPU": 3, "GPU": 1}
    assert replica_cpus(32) == 1
    assert capacity.default_parallelism({"CPU": 1}) == 4


def test_default_threads_leave_other_work_its_cpus(fixed):
    assert capacity.threads_for(1, 4) == 2
    with waiting.reserved({"CPU": 1}, 1):
        wait_until(lambda: ray.available_resources().get("CPU") == 1)
        assert Workers(1, False).settled().threads == 1


@pytest.mark.parametrize(
    ("line", "shortage"),
    [
        ("pretrain --workers 3", "2 of 3 workers with 1 CPU each"),
        ("pretrain --workers 1 --cpu --threads 4", "0 of 1 workers with 4 CPU each"),
        ("pretrain --workers 2 --gpu", "1 of 2 workers with 1 CPU and 1 GPU each"),
        ("fit in.csv --detector maf-lstm --workers 3", "2 of 3 workers"),
        ("sweep in.csv --workers 3", "2 of 3 workers"),
    ],
)
def test_a_fixed_cluster_refuses_what_it_can_never_hold(run, fixed, line, shortage):
    frame(sines(500)).to_csv("in.csv", index=False)
    message = run(f"{line} --preset debug --out out", status=2).err
    assert shortage in message
    assert "no autoscaler" in message


def test_a_fixed_cluster_says_when_it_runs_fewer_workers_than_were_asked_for(fixed, caplog):
    assert capacity.default_parallelism({"CPU": 1}) == waiting.limit_to_room({"CPU": 1}, 2) == 2
    assert "room for" not in caplog.text
    assert waiting.limit_to_room({"CPU": 1}, 8) == 2
    assert "room for 2 of 8 workers" in caplog.text


@pytest.mark.parametrize(("minutes", "message"), [("0.01", "has not grown for 0.01 minutes"), ("x", "a number")])
def test_a_cluster_that_does_not_grow_is_given_up(growing, monkeypatch, minutes, message):
    monkeypatch.setenv("OFFBEAT_WAIT_MINUTES", minutes)
    with pytest.raises(offbeat.InputError, match=message):
        Workers(3).settled()


def test_a_busy_cluster_is_waited_for_aloud(fixed, caplog, monkeypatch):
    other = ray.util.placement_group([{"CPU": 2}])
    assert other.wait(60)
    finish_other = logging.Handler()
    finish_other.emit = lambda record: ray.util.remove_placement_group(other)
    monkeypatch.setattr(waiting.log, "handlers", [finish_other])
    waiting.wait_for_room({"CPU": 1}, 2)
    assert "other work has reserved" in caplog.text


def test_work_that_has_lost_its_nodes_says_so(caplog, monkeypatch):
    monkeypatch.setattr(waiting, "REMINDER_SECONDS", 0.01)
    with waiting.watching_room({"CPU": 1}, 3):
        wait_until(lambda: "Waiting for a lost node" in caplog.text)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that torch cannot use")
def test_asking_for_a_gpu_that_torch_cannot_use_is_refused(run):
    frame(sines(500)).to_csv("in.csv", index=False)
    assert "PyTorch cannot use" in run("sweep in.csv --gpu --out out", status=2).err


def test_a_worker_takes_a_gpu_only_if_it_reserved_one():
    def device():
        torch.cuda.is_available = lambda: True
        devices.keep_to_reservation(1)
        return hardware.best_device().type

    task = ray.remote(max_calls=1)(device)
    assert ray.get([task.remote(), task.options(num_gpus=1).remote()]) == ["cpu", "cuda"]


def test_the_scoring_actor_keeps_off_a_gpu_that_it_can_see(monkeypatch, tmp_path):
    work, threads = ray.put((offbeat.load().export(), [])), torch.get_num_threads()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_chosen_device", None)
    scorer = Scorer(work, Rules(), ReadOptions(), SharedFolder(str(tmp_path), str(tmp_path)))
    torch.set_num_threads(threads)
    assert next(scorer._detector.network.parameters()).is_cpu
