"""The networks' base classes. Frames are float [batch, 2, length], at unit power."""

from collections.abc import Iterable

from torch import Tensor, nn

from wser.dsp.scaling import compute_rms


class Classifier(nn.Module):
    head: nn.Module

    def forward_features(self, frames: Tensor) -> Tensor:
        raise NotImplementedError

    def forward_head(self, features: Tensor) -> Tensor:
        return self.head(features)

    def forward(self, frames: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(frames))


class SequentialClassifier(Classifier):
    """A sequence of layers, then the head."""

    def __init__(self, layers: Iterable[nn.Module], head: nn.Module) -> None:
        super().__init__()
        self.body, self.head = nn.Sequential(*layers), head

    def forward_features(self, frames: Tensor) -> Tensor:
        return self.body(frames)


class Network(nn.Module):
    """A classifier, optionally preceded by an enhancer."""

    def __init__(self, classifier: Classifier, enhancer: nn.Module | None = None) -> None:
        super().__init__()
        self.enhancer = enhancer
        self.classifier = classifier

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the logits and the enhanced frames."""
        if self.enhancer is None:
            return self.classifier(frames), None
        enhanced = self.enhancer(frames)
        # Rescaled, so that the output equals that of the two stages run separately.
        return self.classifier(enhanced / compute_rms(enhanced)), enhanced
