"""Simulated clients on Flower's simulation engine, Ray."""

import logging
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

import torch

from wser.errors import WserError
from wser.federated.client.flower_client import create_client_app
from wser.federated.client.node import Node
from wser.federated.transports import Transport
from wser.federated.transports.flower import GridTransport, serverapp
from wser.simulation.isolation import is_isolated
from wser.simulation.scenario import Scenario

_STARTUP_TIMEOUT_S = 600

T = TypeVar("T")


def run_on_ray(
    serve: Callable[[serverapp.Grid], T], client: Any, node_count: int, gpu_count: int = 0
) -> T:
    """Run a Flower server's work, with as many workers as there are cores for torch's threads."""
    from flwr.simulation import run_simulation

    if not is_isolated():
        raise WserError("Ray requires an isolated network namespace: see wser.simulation.isolation")
    server, results = serverapp.ServerApp(), []
    server.main()(lambda grid, _: results.append(serve(grid)))
    logging.getLogger("flwr").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(
        prefix="ray", dir="/tmp"
    ) as directory:  # short: it holds sockets
        backend = {
            "init_args": {
                "_temp_dir": directory,
                "object_store_memory": 2**29,
                "log_to_driver": False,
            },
            "client_resources": {"num_cpus": torch.get_num_threads(), "num_gpus": gpu_count},
        }
        run_simulation(server, client, node_count, backend_config=backend)
    return results[0]


@lru_cache(1)
def _cache_scenario(scenario: Scenario, threads: int) -> Scenario:
    """Return this worker's copy of `scenario`, which caches its frames and its network."""
    torch.set_num_threads(threads)
    return scenario


def federate_on_ray(scenario: Scenario, federate: Callable[[Transport], T]) -> T:
    uncached_scenario, threads = replace(scenario), torch.get_num_threads()

    def create_node(context: Any) -> Node:
        return _cache_scenario(uncached_scenario, threads).create_node(
            int(context.node_config["partition-id"])
        )

    def raise_warning(text: str) -> None:
        raise WserError(text)

    def serve(grid: serverapp.Grid) -> T:
        torch.set_num_threads(threads)
        transport, deadline = (
            GridTransport(grid, raise_warning),
            time.monotonic() + _STARTUP_TIMEOUT_S,
        )
        while len(transport.get_nodes()) < scenario.clients:
            if time.monotonic() > deadline:
                raise WserError(f"Ray did not start every client in {_STARTUP_TIMEOUT_S} s")
            transport.wait(0.05)
        return federate(transport)

    return run_on_ray(
        serve, create_client_app(create_node), scenario.clients, scenario.device != "cpu"
    )
