"""The embedded cluster, as a user's own process starts it."""

import ipaddress
import os
import signal
import subprocess
from itertools import islice
from pathlib import Path

import psutil
import pytest
import torch

import offbeat
from programs import OFFBEAT, all_gone, descendants, running, wait_until

pytestmark = pytest.mark.ray


def steps(process):
    return (int(line.split()[1].partition("/")[0]) for line in process.stderr if line.startswith("step "))


def is_local(address):
    address = ipaddress.ip_address(address)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_it_keeps_to_this_machine_leaves_nothing_behind_and_resumes(tmp_path):
    settings = ["--preset", "debug", "--set", "steps=16", "--set", "rounds=16", "--workers", "1", "--threads", "1"]
    command = [OFFBEAT, "pretrain", "--out", tmp_path, *settings]
    paced = os.environ | {"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "2"}  # a step in 2 s, so no run ends before its signal
    reached = 0
    for stop in (signal.SIGINT, signal.SIGKILL):
        with running(*command, stderr=subprocess.PIPE, text=True, env=paced) as driver:
            first, _, _ = islice(steps(driver), 3)  # by the third, the first one's checkpoint is registered
            assert first > reached
            reached = first
            family = psutil.Process(driver.pid).children(recursive=True)
            listeners = [
                one.laddr
                for process in descendants("", driver.pid)
                if "TrainWorker" not in process.cmdline()[0]  # PyTorch's rendezvous port
                for one in process.net_connections()
                if one.status == psutil.CONN_LISTEN
            ]
            (head,) = descendants("dashboard.py", driver.pid)
            home = Path(head.environ()["HOME"])
            assert (home / "ray_bootstrap_config.yaml").exists(), "without it, Ray probes cloud metadata"
            assert head.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
            assert listeners
            assert all(is_local(address.ip) for address in listeners)
            agents = descendants("Agent", driver.pid)
            driver.send_signal(stop)
            assert driver.wait(60)
            if stop == signal.SIGKILL:  # these two would wait a minute for the head before they gave up
                for agent in agents:
                    agent.kill()
            wait_until(lambda family=family: all_gone(family), 60)
    # As on Apple Silicon, or with CPU-only torch beside a GPU: Ray counts one, and torch has no CUDA.
    useless_gpu = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
    with running(*command, stderr=subprocess.PIPE, text=True, env=useless_gpu) as driver:
        last_run = list(steps(driver))
        assert driver.wait() == 0
    assert reached < last_run[0] <= last_run[-1] == 16
    assert offbeat.load(tmp_path).provenance["steps"] == 16
    assert offbeat.load(tmp_path).provenance["device"] == ("gpu" if torch.cuda.is_available() else "cpu")
