"""Networks by name: a classifier, or `enhancer+classifier`."""

import re
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wser.errors import WserError, make_unknown_name_error
from wser.nets import airnet, plugins, receiver
from wser.nets.baselines import cff_paper, decentamc_paper, wsernet_paper
from wser.nets.baselines.cumulants import CumulantSVM
from wser.nets.layers import ACBlock, DenseBlock, Foldable
from wser.nets.lite import Lite
from wser.nets.network import Classifier, Network
from wser.nets.wsernet import Block, WSENet, WSRNet


class NetworkConfig(NamedTuple):
    class_count: int
    frame_length: int
    kernel: int
    block: Block
    depth: int


CLASSIFIERS: dict[str, Callable[[NetworkConfig], Classifier]] = {
    "wsrnet": lambda config: WSRNet(config.class_count, config.kernel, config.block),
    "lite": lambda config: Lite(config.class_count),
    "airnet": lambda config: airnet.AirNet(config.class_count),
    "vgg": lambda config: wsernet_paper.build_vgg16(config.class_count, config.frame_length),
    "resnet": lambda config: wsernet_paper.build_resnet18(config.class_count),
    "msnet": lambda config: wsernet_paper.build_msnet(config.class_count),
    "sswsrnet": lambda config: wsernet_paper.build_sswsrnet(config.class_count),
    "mcldnn": lambda config: cff_paper.MCLDNN(config.class_count),
    "cldnn": lambda config: cff_paper.CLDNN(config.class_count, config.frame_length),
    "vt-cnn2": lambda config: cff_paper.build_vt_cnn2(config.class_count, config.frame_length),
    "mcnet": lambda config: decentamc_paper.build_mcnet(config.class_count),
    "decent-cnn": lambda config: decentamc_paper.build_cnn(config.class_count, config.frame_length),
    "decent-resnet": lambda config: decentamc_paper.build_resnet(config.class_count, config.depth),
    "svm": lambda config: CumulantSVM(config.class_count),
}
ENHANCERS: dict[str, Callable[[NetworkConfig], nn.Module]] = {
    "wsenet": lambda config: WSENet(config.kernel, config.block),
    "dncnn": lambda config: wsernet_paper.DnCNN(),
}
# Our own designs, where a paper names a network and does not give its layers.
_SUBSTITUTE_DESIGNS = {"msnet", "sswsrnet", "dncnn", "decent-cnn", "decent-resnet"}
_FIXED_FRAME_LENGTHS = {"airnet": airnet.FRAME_LENGTH, "lite": receiver.FRAME_LENGTH}


def _parse_name(name: str) -> tuple[str, str, int]:
    """Return the enhancer's name, if any, the classifier's, and the depth of `decent-resnet-N`."""
    enhancer, _, classifier = ("wsenet+wsrnet" if name == "wsernet" else name).rpartition("+")
    if match := re.fullmatch(r"(decent-resnet)-([1-9]\d?)", classifier):
        return enhancer, match[1], int(match[2])
    return enhancer, classifier, 3


def has_substitute_design(name: str) -> bool:
    return not _SUBSTITUTE_DESIGNS.isdisjoint(_parse_name(name))


def has_enhancer(name: str) -> bool:
    return bool(_parse_name(name)[0])


def build_network(
    name: str, class_count: int, frame_length: int, kernel: int = 3, dense: bool = False
) -> Network:
    """Return a randomly initialised network. With `dense`, each ACBlock is one convolution."""
    enhancer, classifier, depth = _parse_name(name)
    if enhancer and enhancer not in ENHANCERS:
        raise make_unknown_name_error("enhancer", enhancer, ENHANCERS)
    if enhancer and classifier == "svm":
        raise WserError("svm gives no gradients to train an enhancer with: use it alone")
    if (required_length := _FIXED_FRAME_LENGTHS.get(classifier, frame_length)) != frame_length:
        raise WserError(
            f"{classifier} takes frames of {required_length} samples, not {frame_length}"
        )
    config = NetworkConfig(
        class_count, frame_length, kernel, DenseBlock if dense else ACBlock, depth
    )
    if classifier in CLASSIFIERS:
        module = CLASSIFIERS[classifier](config)
    elif not (module := plugins.build_plugin(classifier, class_count, frame_length)):  # type: ignore[assignment]
        raise make_unknown_name_error(
            "network", classifier, ["wsernet", *CLASSIFIERS, *plugins.list_installed_plugins()]
        )
    return Network(module, ENHANCERS[enhancer](config) if enhancer else None)


@torch.no_grad()
def convert_network(network: Network, target: Network, frames: Tensor) -> Network:
    """Copy `network` to `target`, between the `dense` and three-branch forms. Outputs are equal."""
    target.load_state_dict(network.state_dict(), strict=False)
    hooks = [
        network.get_submodule(name).register_forward_pre_hook(
            lambda layer, inputs, block=block: block.copy_from(layer, inputs[0])  # type: ignore[misc]
        )
        for name, block in target.named_modules()
        if isinstance(block, Foldable) and type(block) is not type(network.get_submodule(name))
    ]
    network.eval()(frames)
    for hook in hooks:
        hook.remove()
    return target.eval()
