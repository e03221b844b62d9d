"""The data and the initial weights of `wser simulate`."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

from wser.errors import WserError
from wser.federated.client.node import Node
from wser.federated.frames import MAX_SAMPLES
from wser.federated.model_runner import ModelRunner
from wser.nets.model_file import ModelInfo
from wser.recipes import require_range
from wser.signals.source import DataRecipe
from wser.simulation.partition import PartitionedDataset, partition_frames
from wser.simulation.runners import MAX_SIMULATED_CLIENTS, create_node


@dataclass(frozen=True)
class Scenario:
    """The fields are named as the command's options, because range errors quote them."""

    data: DataRecipe
    network: str = "wsernet"
    clients: int = 5
    frames: int = 20_000
    partition: str = "iid"
    alpha: float = 0.5
    batch: int = 32
    seed: int = 0
    device: str = "cpu"

    def __post_init__(self) -> None:
        require_range(self, "clients", 1, MAX_SIMULATED_CLIENTS)
        require_range(self, "frames", 50, MAX_SAMPLES // self.data.frame_length)
        require_range(self, "alpha", 0.001, 1000)

    @cached_property
    def model_runner(self) -> ModelRunner:
        data, recipe = self.data, {"data": asdict(replace(self.data, audio=None))}
        info = ModelInfo(
            self.network, data.classes, data.frame_length, data.occupancy, recipe=recipe
        )
        model_runner = ModelRunner(info, self.device, self.seed)
        if model_runner.network.enhancer is not None and not data.has_clean:
            raise WserError(f"{self.network} needs clean frames, which this data lacks: use wsrnet")
        return model_runner

    @cached_property
    def dataset(self) -> PartitionedDataset:
        return partition_frames(
            self.data, self.frames, self.clients, self.partition, self.seed, self.alpha, self.batch
        )

    def create_node(self, index: int) -> Node:
        return create_node(index, self.model_runner, lambda: self.dataset.shards[index])
