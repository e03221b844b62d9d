"""Runs a scenario on any transport, or as a baseline, and reports test accuracy and traffic."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from wser.errors import WserError, make_unknown_name_error
from wser.federated.frames import Shard, load_frames
from wser.federated.protocol.config import FederationConfig
from wser.federated.transports import Transport
from wser.recipes import require_range
from wser.signals.source import concatenate_frames
from wser.simulation.runners import BASELINES, FederatedRunner, RoundRunner, create_runner
from wser.simulation.scenario import Scenario

TRANSPORTS = ("local", "zmq", "flower")

Report = dict[str, Any]
OnRound = Callable[[Report], None]


class Simulation:
    """`weights` are the final weights of the last run."""

    def __init__(self, scenario: Scenario, config: FederationConfig, rounds: int) -> None:
        self.scenario, self.config, self.rounds = scenario, config, rounds
        require_range(self, "rounds", 1, 100_000)
        if config.clients_per_round > scenario.clients:
            raise WserError(f"clients_per_round: there are only {scenario.clients} clients")
        self.weights = scenario.model_runner.initial_weights

    def run(self, transport: str = "local", on_round: OnRound = lambda _: None) -> Report:
        if transport not in TRANSPORTS:
            raise make_unknown_name_error("transport", transport, TRANSPORTS)
        shards, validation, _ = self.scenario.dataset
        runner = FederatedRunner(self.config, self.scenario.model_runner, shards, validation)

        def run_over(opened_transport: Transport) -> Report:
            runner.transport = opened_transport
            return self._run_rounds(runner, self.config.strategy, on_round)

        if transport == "local":
            return run_over(runner.transport)
        if transport == "flower":
            from wser.simulation.ray_backend import federate_on_ray

            return federate_on_ray(self.scenario, run_over)
        from wser.federated.transports.loopback import serve_on_loopback

        max_message_bytes = runner.federation.validator.max_message_bytes
        with serve_on_loopback(runner.nodes, max_message_bytes) as server:
            return run_over(server)

    def run_baseline(self, strategy: str, on_round: OnRound = lambda _: None) -> Report:
        """Train one of `BASELINES` for the same number of epochs."""
        scenario, config = self.scenario, replace(self.config, strategy=strategy)
        shards, validation, _ = scenario.dataset
        if strategy == "centralised":
            union = concatenate_frames(load_frames(shard.training) for shard in shards)
            shards = [Shard(union, shards[0].has_clean)]
        runner = create_runner(config, scenario.model_runner, shards, validation, scenario.clients)
        return self._run_rounds(runner, strategy, on_round)

    def _run_rounds(self, runner: RoundRunner, strategy: str, on_round: OnRound) -> Report:
        round_reports: list[Report] = []
        round_bytes = 0
        for round_number in range(1, self.rounds + 1):
            record = runner.run_round(round_number, self.config.training)
            round_bytes += record.bytes_up + record.bytes_down
            accuracies = runner.evaluate(self.scenario.dataset.test)
            accuracy = float(np.mean(accuracies))
            if strategy in BASELINES:
                report = {"round": round_number, "accuracy": accuracy, "by_client": accuracies}
                report |= {"bytes_up": 0, "bytes_down": 0}
            else:
                report = asdict(record)
                report |= {"validation_accuracy": record.accuracy, "accuracy": accuracy}
            round_reports.append(report)
            on_round(report)
        self.weights = runner.weights[0]
        return {
            "strategy": strategy,
            "rounds": round_reports,
            "accuracy": round_reports[-1]["accuracy"],
            "model": self.weights.compute_digest(),
            "model_bytes": self.weights.model_bytes,
            "bytes": round_bytes + runner.finish(),
            "formula_bytes": runner.compute_formula_bytes(self.rounds),
        }
