"""Two autoscaled Ray Serve applications, so that large batches cannot starve live traffic."""

import gc
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, cast

import ray
from fastapi import FastAPI
from pydantic import ValidationError
from ray import serve
from ray.serve import Application
from ray.serve.config import BackpressureConfig
from ray.serve.schema import LoggingConfig

from offbeat.cluster import capacity, devices, relay, sharing, waiting
from offbeat.data import storage
from offbeat.detectors.config import describe
from offbeat.errors import InputError
from offbeat.pipeline.detect import warm_up
from offbeat.serving import proxy
from offbeat.serving.api import create_app
from offbeat.serving.guard import is_loopback
from offbeat.serving.models import read_models
from offbeat.serving.settings import Settings
from offbeat.streams.stores import is_shared

BATCH, ONLINE = "offbeat-batch", "offbeat-online"
ROUTES = {BATCH: "/v1/detect", ONLINE: "/"}
LOAD: dict[str, dict[str, Any]] = {
    BATCH: {"max_ongoing_requests": 2, "max_queued_requests": 16},
    ONLINE: {"max_ongoing_requests": 8, "max_queued_requests": 512},
}
TARGET_REQUESTS = {BATCH: 1.5, ONLINE: 3}
THREADS = {BATCH: 4, ONLINE: 2}

log = logging.getLogger(__name__)


def application(name: str, settings: Settings, packed: Mapping[str, bytes]) -> Application:
    threads, cpus = _replica_size(name, settings)
    home = None if is_shared(settings.state) else ray.get_runtime_context().get_node_id()
    if home:
        settings = settings.model_copy(update={"state": storage.absolute(settings.state)})

    def build() -> FastAPI:
        devices.keep_to_reservation(threads)
        warm_up(causal=name == ONLINE)
        app = create_app(settings, packed, _batch_is_up, relay.store_on(home, settings.state) if home else None)
        gc.freeze()  # or each full collection walks all that the imports made, in the middle of a request
        gc.set_threshold(20_000)  # a bulk request keeps thousands of objects alive, which the default would walk often
        return app

    return serve.deployment(
        serve.ingress(build)(),
        name=name,
        ray_actor_options={"num_cpus": cpus},
        autoscaling_config={
            "min_replicas": 1,
            "max_replicas": settings.max_replicas,
            "target_ongoing_requests": TARGET_REQUESTS[name],
            "upscale_delay_s": 3,
            "downscale_delay_s": settings.downscale_seconds,
            "look_back_period_s": 4,
            "metrics_interval_s": 1,
        },
        backpressure_config=BackpressureConfig(status_code=429, retry_after_s=1),
        graceful_shutdown_wait_loop_s=0.2,
        graceful_shutdown_timeout_s=120,
        logging_config=LoggingConfig(enable_access_log=False),
        **LOAD[name],
    ).bind()


def from_config(arguments: dict[str, Any]) -> Application:
    """For a Serve config file: `part` is `batch` or `online`, and the rest are the fields of `Settings`."""
    fields = dict(arguments, api_key=os.environ.get("OFFBEAT_API_KEY"))
    if (name := f"offbeat-{fields.pop('part', '')}") not in ROUTES:
        raise InputError("Set `part` to batch or online.")
    if not fields["api_key"]:  # a config file binds every address unless it says otherwise
        raise InputError("A server started from a config file needs a key. Set OFFBEAT_API_KEY on the cluster's nodes.")
    try:
        settings = Settings.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"Bad arguments: {describe(error)}.") from None
    if not is_shared(settings.state) and len(capacity.live_nodes()) > 1:  # this may run on any of them
        raise InputError("An SQLite file cannot hold streams for several nodes. Set `state` to a redis:// URL.")
    return application(name, settings, read_models(settings.models))


@contextmanager
def serving(settings: Settings, packed: Mapping[str, bytes], host: str, port: int) -> Iterator[None]:
    """Serve on the connected cluster for the length of the block, then finish the requests under way and stop."""
    targets = [serve.RunTarget(application(name, settings, packed), name, route) for name, route in ROUTES.items()]
    if serve.status().proxies:  # its address could be an open one, and stopping would take its applications down
        raise InputError("Ray Serve is already running on this cluster. Stop it, or add Offbeat to its config file.")
    _make_room(settings)
    serve.start(
        proxy_location="HeadOnly" if is_loopback(host) else "EveryNode",  # nobody can reach another node's loopback
        http_options={"host": host, "port": port},
        logging_config=LoggingConfig(enable_access_log=False),
        controller_options={"runtime_env": {"env_vars": proxy.ENVIRONMENT}},
    )
    try:
        serve.run_many(targets)
        yield
    finally:
        for name in reversed(ROUTES):  # a plain shutdown would stop the proxy under the last requests
            with suppress(TimeoutError):  # a replica that is still starting has no requests, and the shutdown ends it
                serve.delete(name)
        serve.shutdown()


def _replica_size(name: str, settings: Settings) -> tuple[int, float]:
    """A replica's threads, and the CPUs that it reserves."""
    replicas = len(ROUTES) * settings.max_replicas
    if capacity.is_embedded():  # with room for one replica of each kind that is still stopping
        return min(THREADS[name], os.cpu_count() or 1), capacity.cpus_to_reserve(1, replicas + len(ROUTES))
    threads = capacity.threads_for(replicas, THREADS[name])
    return threads, threads


def _make_room(settings: Settings) -> None:
    if not is_shared(settings.state) and sharing.is_in_job_copy(settings.state):
        log.warning("Ray deletes the job's folder, and the streams with it. Give --state an absolute path or a URL.")
    replica = {"CPU": _replica_size(ONLINE, settings)[1]}
    waiting.wait_for_room(replica, len(ROUTES))
    waiting.limit_to_room(replica, len(ROUTES) * settings.max_replicas)


def _batch_is_up() -> bool:
    batch = serve.status().applications.get(BATCH)
    return bool(batch and any(one.replica_states.get(cast(Any, "RUNNING")) for one in batch.deployments.values()))
