"""A network that trains in milliseconds. The fixtures of tests/release hold its weights."""

import pytest
from torch import nn

from wser.nets.layers import AddHeight, DenseBlock
from wser.nets.network import Classifier
from wser.nets.registry import CLASSIFIERS


class TinyClassifier(Classifier):
    def __init__(self, class_count):
        super().__init__()
        self.body = nn.Sequential(AddHeight(), DenseBlock(2, 16, 5, 2), DenseBlock(16, 32, 3, 4))
        self.head = nn.Linear(32, class_count)

    def forward_features(self, frames):
        return self.body(frames).mean((2, 3))


def build_tiny(config):
    class_count, *_ = config  # by position: write_fixtures.py runs this with the released package
    return TinyClassifier(class_count)


@pytest.fixture(autouse=True)
def register_tiny_network(monkeypatch):
    monkeypatch.setitem(CLASSIFIERS, "tiny", build_tiny)
