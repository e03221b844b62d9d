"""Experiment recipes. The field names are the YAML keys, and are hashed into the runs' names."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from wser.errors import WserError, make_unknown_name_error
from wser.federated.protocol.config import LocalTrainingConfig
from wser.federated.strategies import STRATEGIES
from wser.nets.plugins import is_file_plugin
from wser.nets.registry import has_substitute_design
from wser.recipes import require_range
from wser.signals.source import DataRecipe
from wser.simulation.runners import BASELINES, MAX_SIMULATED_CLIENTS
from wser.training.optimisers.config import OptimiserName, ScheduleName

SCALES = ("reduced", "paper", "check")
Figure = Literal["snr", "rounds", "confusion", "recall", "scores", "embedding", "bytes"]


@dataclass(frozen=True)
class TrainingBudget:
    """The data and training budget, which is the same for every method of an experiment."""

    kind: ClassVar[str] = "scale"

    frames_per_cell: int
    split: tuple[float, float, float] = (72, 8, 20)
    snr_db: tuple[int, int] | None = None
    snr_step_db: int = 2
    clients: int = 1
    clients_per_round: int = 0  # 0 for all
    rounds: int = 1
    epochs: int = 1  # in a round
    batch: int = 32
    optimiser: OptimiserName = "adam"
    learning_rate: float = 0.001
    weight_decay: float = 0
    schedule: ScheduleName = "constant"  # by round
    seeds: int = 1

    def __post_init__(self) -> None:
        require_range(self, "clients", 1, MAX_SIMULATED_CLIENTS)
        require_range(self, "clients_per_round", 0, self.clients)
        require_range(self, "rounds", 1, 100_000)
        require_range(self, "seeds", 1, 100)
        if min(self.split) <= 0 or abs(sum(self.split) - 100) > 1e-6:
            raise WserError("split: give [train, validation, test] in percent, adding up to 100")
        self.get_training_config(1)

    def get_training_config(self, round_number: int) -> LocalTrainingConfig:
        rate_fraction = 1 - (round_number - 1) / self.rounds if self.schedule == "linear" else 1
        return LocalTrainingConfig(
            self.epochs,
            self.batch,
            self.optimiser,
            self.learning_rate * rate_fraction,
            self.weight_decay,
            rehearsal_share=0,
            fixed_statistics=False,
        )

    @property
    def per_round(self) -> int:
        return self.clients_per_round or self.clients


@dataclass(frozen=True)
class Method:
    """A row of the results. Published figures are in percent."""

    kind: ClassVar[str] = "method"

    name: str
    network: str
    strategy: str = "centralised"
    kernel: int = 3
    paper_only: bool = False  # too slow for the reduced scale
    client: Literal["mean", "best", "1", "2", "3", "4"] = "mean"  # of a local-only run
    published: float | None = None
    published_by_snr: tuple[float, ...] = ()  # at the experiment's `snrs_db`
    published_scores: tuple[float, ...] = ()  # precision, recall, specificity and F1
    published_costs: tuple[float, ...] = ()  # in the order of the table's columns

    def __post_init__(self) -> None:
        for name in ("network", "strategy"):
            object.__setattr__(self, name, getattr(self, name).lower())
        if self.strategy not in (known := [*STRATEGIES, *BASELINES]):
            raise make_unknown_name_error("strategy", self.strategy, known)
        if is_file_plugin(self.network):
            raise WserError("network: a recipe runs no code, so install yours as an entry point")
        if self.network == "svm" and self.strategy != "centralised":
            raise WserError("strategy: svm has no weights to average, so it must be centralised")

    @property
    def label(self) -> str:
        is_stand_in = has_substitute_design(self.network) or self.strategy == "fedeamc"
        return self.name + " (stand-in)" * is_stand_in


@dataclass(frozen=True)
class Claim:
    """That one method beats another or, with `within`, is no more than that many points behind."""

    kind: ClassVar[str] = "claim"

    method: str
    than: str
    published: float | None = None  # the difference, in points
    within: float = 0


@dataclass(frozen=True)
class Experiment:
    kind: ClassVar[str] = "experiment"

    title: str
    data: DataRecipe
    paper: TrainingBudget
    reduced: TrainingBudget
    methods: tuple[Method, ...] = ()
    measures: Literal["accuracy", "complexity", "overhead", "cumulants"] = "accuracy"
    partition: Literal["iid", "dirichlet"] = "iid"
    snrs_db: tuple[int, ...] = ()  # that the table has a column for
    focus_snr_db: int = 0  # of confusion, scores and embeddings
    figures: tuple[Figure, ...] = ("snr",)
    claims: tuple[Claim, ...] = ()
    note: str = ""

    def __post_init__(self) -> None:
        names = [method.name for method in self.methods]
        if len(set(names)) < len(names) or not (names or self.measures == "cumulants"):
            raise WserError("methods: list one or more, each with a name of its own")
        for name in (name for claim in self.claims for name in (claim.method, claim.than)):
            if name not in names:
                raise WserError(f"claims: {make_unknown_name_error('method', name, names)}")
        for budget in (self.paper, self.reduced):
            if missing := {*self.snrs_db, self.focus_snr_db} - {
                *self.get_data_recipe(budget).snrs_db
            }:
                raise WserError(
                    f"snrs_db, focus_snr_db: the data has no frames at {min(missing)} dB"
                )
            for method in self.methods:
                if method.client.isdigit() and int(method.client) > budget.clients:
                    raise WserError(f"methods: there is no client {method.client}")

    def get_budget(self, name: str) -> TrainingBudget:
        if name not in SCALES:
            raise make_unknown_name_error("scale", name, SCALES)
        if name != "check":
            return self.paper if name == "paper" else self.reduced
        clients = min(self.reduced.clients, 4)
        return replace(
            self.reduced,
            frames_per_cell=3,
            split=(34, 33, 33),
            clients=clients,
            clients_per_round=min(self.reduced.clients_per_round, clients // 2),
            rounds=1,
            epochs=1,
            batch=64,
            seeds=1,
        )

    def get_data_recipe(self, budget: TrainingBudget) -> DataRecipe:
        return replace(
            self.data,
            frames_per_cell=budget.frames_per_cell,
            snr_db=budget.snr_db or self.data.snr_db,
            snr_step_db=budget.snr_step_db,
        )
