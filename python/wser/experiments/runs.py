"""One method with one seed. It resumes by round, and experiments that share it run it once."""

import json
import time
from collections.abc import Generator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray

from wser.errors import WserError
from wser.experiments.dataset import ExperimentDataset, hash_settings
from wser.experiments.recipe import Experiment, Method, TrainingBudget
from wser.federated.frames import AnyFrames, select_rows
from wser.federated.model_runner import ModelRunner, predict_labels
from wser.federated.protocol.weights import Arrays
from wser.files import atomic_path
from wser.nets.model_file import ModelInfo
from wser.nets.network import Network
from wser.simulation.runners import BASELINES, FROM_SCRATCH_CONFIG, RoundRunner, create_runner
from wser.training.score import count_confusions
from wser.training.svm import MAX_FIT_FRAMES, fit_svm

FORMAT = "wser-run-1"
_CHECKPOINT_INTERVAL_S = 30
_EMBEDDED_FRAMES = 1000
_CURVE_FRAMES = (
    5000  # evaluating twelve clients on all validation frames would cost more than training
)


@dataclass
class RunRecord:
    by_round: list[float] = field(default_factory=list)  # validation accuracy
    bytes_sent: int = 0
    formula_bytes: int = 0
    seconds: float = 0
    device: str = ""
    # Unfinished: the runner's state. Finished: `confusion` [models, SNRs, true, predicted], and
    # `features` [models, frames, width] with their `labels`, at the experiment's focus SNR.
    arrays: Arrays = field(default_factory=dict)

    @property
    def is_finished(self) -> bool:
        return "confusion" in self.arrays

    def save(self, path: Path) -> None:
        metrics = json.dumps(asdict(replace(self, arrays={})))
        with atomic_path(path) as temporary_path:
            safetensors.numpy.save_file(
                self.arrays, temporary_path, {"format": FORMAT, "run": metrics}
            )

    @classmethod
    def read(cls, path: Path) -> "RunRecord":
        try:
            with safetensors.safe_open(path, "np") as file:
                metadata, names = file.metadata() or {}, file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
        except safetensors.SafetensorError as error:
            raise WserError(f"{path} is damaged ({error}): delete it to run it again") from None
        if metadata.get("format") != FORMAT:
            raise WserError(f"{path} is not a run that this version can read")
        return cls(**json.loads(metadata["run"]) | {"arrays": arrays})


@dataclass(frozen=True)
class Run:
    experiment: Experiment
    budget: TrainingBudget
    dataset: ExperimentDataset
    method: Method
    seed: int
    device: str
    directory: Path

    @property
    def path(self) -> Path:
        method, experiment = self.method, self.experiment
        settings = hash_settings(
            self.dataset.identity,
            asdict(replace(self.budget, seeds=1)),
            [experiment.partition, experiment.focus_snr_db, method.network, method.kernel],
        )
        return self.directory / "runs" / f"{method.strategy}-{settings}-{self.seed}.safetensors"

    def read_record(self) -> RunRecord:
        return RunRecord.read(self.path) if self.path.exists() else RunRecord()

    def get_remaining_fraction(self) -> float:
        record = self.read_record()
        return 0 if record.is_finished else 1 - len(record.by_round) / self.budget.rounds

    def run_rounds(self) -> Generator[tuple[int, float], None, None]:
        """Run the remaining rounds, yielding each one's number and accuracy. Closing it saves."""
        record, recipe, method = self.read_record(), self.dataset.recipe, self.method
        if method.network == "svm":
            self._fit_svm(record)
            record.save(self.path)
            return
        info = ModelInfo(
            method.network, recipe.classes, recipe.frame_length, recipe.occupancy, method.kernel
        )
        model_runner = ModelRunner(info, self.device, self.seed)
        runner, save_time = self._create_runner(model_runner), time.monotonic()
        if record.by_round:
            runner.restore_state(record.arrays)
        record.device = model_runner.device.type
        for round_number in range(len(record.by_round) + 1, self.budget.rounds + 1):
            start_time = time.monotonic()
            accuracy, sent_bytes = self._run_round(runner, round_number)
            record.by_round.append(accuracy)
            record.bytes_sent += sent_bytes
            record.seconds += time.monotonic() - start_time
            if round_number == self.budget.rounds:
                record.formula_bytes = runner.compute_formula_bytes(self.budget.rounds)
                replace(record, arrays=self._evaluate_models(model_runner, runner)).save(self.path)
            elif time.monotonic() - save_time > _CHECKPOINT_INTERVAL_S:
                replace(record, arrays=runner.get_state()).save(self.path)
                save_time = time.monotonic()
            try:
                yield round_number, accuracy
            except GeneratorExit:
                if round_number < self.budget.rounds:
                    replace(record, arrays=runner.get_state()).save(self.path)
                raise

    def _create_runner(self, model_runner: ModelRunner) -> RoundRunner:
        strategy, dataset, budget = self.method.strategy, self.dataset, self.budget
        shard_count = 1 if strategy == "centralised" else budget.clients
        shards = dataset.create_shards(shard_count, self.experiment.partition, self.seed)
        validation = dataset.select_frames(dataset.splits[1])
        if strategy in BASELINES:
            order = np.random.default_rng(0).permutation(len(validation.label))
            validation = select_rows(validation, order[:_CURVE_FRAMES])
        config = replace(
            FROM_SCRATCH_CONFIG,
            strategy=strategy,
            clients_per_round=budget.clients_per_round,
            seed=self.seed,
        )
        return create_runner(config, model_runner, shards, validation, budget.clients)

    def _run_round(self, runner: RoundRunner, round_number: int) -> tuple[float, int]:
        """Return the validation accuracy after the round, and the bytes sent."""
        result = runner.run_round(round_number, self.budget.get_training_config(round_number))
        if result.dropped:
            raise WserError(f"round {round_number} failed: {next(iter(result.dropped.values()))}")
        sent_bytes = result.bytes_up + result.bytes_down
        if round_number == self.budget.rounds:
            sent_bytes += runner.finish()
        runner.release_client_models()
        return runner.get_validation_accuracy(), sent_bytes

    def _evaluate_models(self, model_runner: ModelRunner, runner: RoundRunner) -> Arrays:
        test = self.dataset.select_frames(self.dataset.splits[2])
        focus_rows = np.flatnonzero(test.snr_db == self.experiment.focus_snr_db)
        embedded_frames = select_rows(
            test, np.random.default_rng(0).permutation(focus_rows)[:_EMBEDDED_FRAMES]
        )
        confusions, features = [], []
        for weights in runner.weights:
            model_runner.load(weights)
            confusions.append(
                self._compute_confusion(model_runner.network, test, model_runner.device)
            )
            features.append(model_runner.extract_features(embedded_frames).numpy())
        return {
            "confusion": np.stack(confusions),
            "features": np.stack(features),
            "labels": embedded_frames.label.numpy(),
        }

    def _fit_svm(self, record: RunRecord) -> None:
        dataset, cpu, start_time = self.dataset, torch.device("cpu"), time.monotonic()
        training = dataset.select_frames(dataset.splits[0])
        order = np.random.default_rng(self.seed).permutation(len(training.label))
        svm = fit_svm(select_rows(training, order[:MAX_FIT_FRAMES]), len(dataset.recipe.classes))
        record.seconds, record.device = time.monotonic() - start_time, cpu.type
        confusion = self._compute_confusion(svm, dataset.select_frames(dataset.splits[2]), cpu)
        record.arrays = {"confusion": confusion[None]}

    def _compute_confusion(
        self, network: Network, test: AnyFrames, device: torch.device
    ) -> NDArray[Any]:
        recipe, predicted = self.dataset.recipe, predict_labels(network, test, device).numpy()
        class_count = len(recipe.classes)
        if (predicted == class_count).any():
            raise WserError(f"{self.method.name} diverged: lower learning_rate")
        labels, snrs_db = test.label.numpy(), test.snr_db.numpy()
        snr_indices = np.searchsorted(recipe.snrs_db, snrs_db)
        masks = (snr_indices == index for index in range(len(recipe.snrs_db)))
        return np.stack(
            [count_confusions(labels[rows], predicted[rows], class_count) for rows in masks]
        )
