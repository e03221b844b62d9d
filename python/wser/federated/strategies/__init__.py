"""The strategies by name. Each is a subclass of FedAvg."""

from wser.errors import make_unknown_name_error
from wser.federated.strategies.decentamc import DecentAMC
from wser.federated.strategies.fedavg import FedAvg
from wser.federated.strategies.fedeamc import FedeAMC
from wser.federated.strategies.fedeamr_cff import FedeAMRCFF
from wser.federated.strategies.fedprox import FedProx
from wser.federated.strategies.fedprox_plus import FedProxPlus
from wser.federated.strategies.trimmed_mean import TrimmedMean

STRATEGIES: dict[str, type[FedAvg]] = {
    "fedavg": FedAvg,
    "fedprox": FedProx,
    "fedprox+": FedProxPlus,
    "fedeamr-cff": FedeAMRCFF,
    "fedeamc": FedeAMC,
    "decentamc": DecentAMC,
    "trimmed-mean": TrimmedMean,
}


def get_strategy_class(name: str) -> type[FedAvg]:
    if name not in STRATEGIES:
        raise make_unknown_name_error("strategy", name, STRATEGIES)
    return STRATEGIES[name]
