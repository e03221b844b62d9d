"""The DecentAMC paper's classical baseline: three cumulants and a support vector machine."""

from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wser.errors import WserError
from wser.nets.features import IQ
from wser.nets.network import Classifier

_GAMMA = 1 / 3


def compute_cumulants(frames: Tensor) -> Tensor:
    """Map [n, 2, length] to |C40|/C21², |C42|/C21² and |C63|/C21³, which are phase-invariant."""

    def mean(values: IQ) -> IQ:
        return IQ(values.i.mean(1), values.q.mean(1))

    signal = IQ(frames[:, 0], frames[:, 1])
    power, square = signal.power(), signal.squared()
    m21, m42, m63 = power.mean(1), (power * power).mean(1), (power * power * power).mean(1)
    m20, m40, m41 = mean(square), mean(square.squared()), mean(square * power)
    c40 = (m40 - m20.squared() * 3).power().sqrt()
    c42 = m42 - m20.power() - 2 * m21**2
    c63 = (
        m63
        - 9 * m42 * m21
        + 12 * m21**3
        - 6 * m20.multiply_conjugate(m41).i
        + 18 * m20.power() * m21
    )
    m21 = m21.clamp(min=1e-12)
    return torch.stack([c40 / m21**2, c42.abs() / m21**2, c63.abs() / m21**3], 1)


class CumulantSVM(Classifier):
    """Fitted by scikit-learn, and run as tensors. Its logits are one-against-one votes."""

    mean: Tensor
    deviation: Tensor
    vectors: Tensor
    coefficients: Tensor
    intercepts: Tensor
    vote_matrix: Tensor

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.head, self._pairs = nn.Identity(), list(combinations(range(class_count), 2))
        first, second = torch.eye(class_count)[torch.tensor(self._pairs).T]
        self.register_buffer("vote_matrix", torch.cat([first, second]), persistent=False)
        pair_count = len(self._pairs)
        shapes = {"mean": [3], "deviation": [3], "vectors": [1, 3], "coefficients": [1, pair_count]}
        for name, shape in (shapes | {"intercepts": [pair_count]}).items():
            self.register_buffer(name, torch.ones(shape))
        self.register_load_state_dict_pre_hook(_resize_support_buffers)

    def forward_features(self, frames: Tensor) -> Tensor:
        features = (compute_cumulants(frames) - self.mean) / self.deviation
        squares = (features**2).sum(1, keepdim=True) + (self.vectors**2).sum(1)
        kernel = (_GAMMA * (2 * features @ self.vectors.T - squares)).exp()
        wins = (kernel @ self.coefficients + self.intercepts > 0).float()
        return torch.cat([wins, 1 - wins], 1) @ self.vote_matrix

    def fit(self, frames: Tensor, labels: Tensor) -> None:
        from sklearn.svm import SVC

        if len(labels.unique()) != self.vote_matrix.shape[1]:
            raise WserError("the SVM needs frames of every class: raise `frames`")
        features = compute_cumulants(frames.double())
        deviation, mean = torch.std_mean(features, 0)
        svc = SVC(gamma=_GAMMA).fit(((features - mean) / deviation).numpy(), labels.numpy())
        vector_class = np.repeat(np.arange(len(svc.n_support_)), svc.n_support_)
        sign = -1 if len(self._pairs) == 1 else 1  # scikit-learn negates the binary case
        duals = sign * svc.dual_coef_
        columns = [
            duals[b - 1] * (vector_class == a) + duals[a] * (vector_class == b)
            for a, b in self._pairs
        ]
        fitted = {
            "mean": mean,
            "deviation": deviation,
            "vectors": svc.support_vectors_,
            "coefficients": np.stack(columns, 1),
            "intercepts": sign * svc.intercept_,
        }
        self.load_state_dict({name: torch.as_tensor(value) for name, value in fitted.items()})


def _resize_support_buffers(
    svm: CumulantSVM, state: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    """Resize the buffers to the number of support vectors in `state`."""
    count = len(state.get(f"{prefix}vectors", ()))
    svm.vectors, svm.coefficients = torch.ones(count, 3), torch.ones(count, len(svm._pairs))
