"""Layers that fold into one convolution for inference.

Activations are [batch, channels, 1, time]: 2-D convolutions have the fastest kernels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wser.errors import WserError

# Before a batch norm, a kernel's norm only scales its learning rate. Muon converges near this.
_TRAINED_KERNEL_NORM = 4


def make_convolution(
    in_channels: int, out_channels: int, kernel: int, stride: int = 1, bias: bool = False
) -> nn.Conv2d:
    return nn.Conv2d(
        in_channels, out_channels, (1, kernel), (1, stride), (0, kernel // 2), bias=bias
    )


class AddHeight(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.unsqueeze(2)


def get_affine_parameters(norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """Return the scale and the shift, by channel, that a batch norm applies in eval mode."""
    assert norm.running_mean is not None
    assert norm.running_var is not None
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    return scale, norm.bias - scale * norm.running_mean


def _set_norm_to_identity(norm: nn.BatchNorm2d, arguments: tuple[Tensor, ...]) -> None:
    """Give a batch norm the statistics of its input, and weights that undo them."""
    variance, mean = torch.var_mean(arguments[0], (0, 2, 3))
    scale = torch.sqrt(variance + norm.eps)
    state = {"running_mean": mean, "running_var": variance, "weight": scale, "bias": mean}
    norm.load_state_dict(norm.state_dict() | state)


class Foldable(nn.Module):
    """A layer that, in eval mode, equals one convolution and, if `has_relu`, a ReLU."""

    stride: int
    has_relu = True

    def compute_kernel_and_bias(self) -> tuple[Tensor, Tensor]:
        """Return that convolution: [outputs, inputs, taps] and [outputs]."""
        raise NotImplementedError

    def copy_from(self, other: "Foldable", inputs: Tensor) -> None:
        """Set the weights to compute the function of `other`, with statistics from `inputs`."""
        raise NotImplementedError

    @torch.no_grad()
    def fold(self) -> nn.Module:
        kernel, bias = self.compute_kernel_and_bias()
        out_channels, in_channels, taps = kernel.shape
        layer = make_convolution(in_channels, out_channels, taps, self.stride, bias=True)
        layer.load_state_dict({"weight": kernel[:, :, None], "bias": bias})
        return nn.Sequential(layer.to(kernel.device), *[nn.ReLU()] * self.has_relu)


class DenseBlock(Foldable):
    """Convolution, batch norm, ReLU."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: int = 3,
        stride: int = 1,
        bias: bool = False,
        has_relu: bool = True,
    ) -> None:
        super().__init__()
        self.stride, self.has_relu = stride, has_relu
        self.conv = make_convolution(in_channels, out_channels, kernel, stride, bias)
        self.norm = nn.BatchNorm2d(out_channels)

    def forward(self, x: Tensor) -> Tensor:
        normalised = self.norm(self.conv(x))
        return normalised.relu_() if self.has_relu else normalised

    def compute_kernel_and_bias(self) -> tuple[Tensor, Tensor]:
        scale, shift = get_affine_parameters(self.norm)
        if self.conv.bias is not None:
            shift = shift + scale * self.conv.bias
        return scale[:, None, None] * self.conv.weight[:, :, 0], shift

    @torch.no_grad()
    def copy_from(self, other: Foldable, inputs: Tensor) -> None:
        kernel, bias = other.compute_kernel_and_bias()
        norm_ratio = kernel.flatten(1).norm(dim=1).clamp(min=1e-12) / _TRAINED_KERNEL_NORM
        self.conv.weight.copy_((kernel / norm_ratio[:, None, None])[:, :, None])
        _set_norm_to_identity(self.norm, (self.conv(inputs),))
        self.norm.weight.mul_(norm_ratio)
        self.norm.bias.mul_(norm_ratio).add_(bias)


def make_dense_blocks(widths: list[int], kernels: list[int], strides: list[int]) -> nn.Sequential:
    return nn.Sequential(*map(DenseBlock, widths, widths[1:], kernels, strides))


class ResidualBlock(nn.Module):
    """ResNet's basic block. `refine` acts on the main path, before the shortcut is added."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: int = 3,
        stride: int = 1,
        refine: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.main = nn.Sequential(
            DenseBlock(in_channels, out_channels, kernel, stride),
            DenseBlock(out_channels, out_channels, kernel, has_relu=False),
            refine or nn.Identity(),
        )
        self.shortcut: nn.Module = nn.Identity()
        if (in_channels, 1) != (out_channels, stride):
            self.shortcut = DenseBlock(in_channels, out_channels, 1, stride, has_relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return (self.main(x) + self.shortcut(x)).relu_()


class GlobalAveragePool(nn.Module):
    """Global average pooling."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


class ACBlock(Foldable):
    """WSERNet's block: pointwise-depthwise, depthwise-pointwise and residual branches, summed."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1
    ) -> None:
        super().__init__()
        if kernel < 3 or kernel % 2 == 0:
            raise WserError(f"kernel: must be odd and at least 3, not {kernel}")
        self.stride, self.pad = stride, kernel // 2

        def make_depthwise(channels: int) -> nn.Conv2d:
            return nn.Conv2d(
                channels, channels, (1, kernel), (1, stride), groups=channels, bias=False
            )

        self.p1, self.p2, self.r = (
            make_convolution(in_channels, out_channels, 1) for _ in range(3)
        )
        self.d1, self.d2 = make_depthwise(out_channels), make_depthwise(in_channels)
        self.bn1, self.bn2, self.bn4, self.bn5 = (nn.BatchNorm2d(out_channels) for _ in range(4))
        self.bn3 = nn.BatchNorm2d(in_channels)
        self.pool = nn.AvgPool2d((1, stride)) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        # Padding first applies bn1's shift at the edges, as the folded convolution does.
        padded = functional.pad(x, (self.pad, self.pad))
        pd = self.bn2(self.d1(self.bn1(self.p1(padded))))
        dp = self.bn4(self.p2(self.bn3(self.d2(padded))))
        pooled = (
            x if x.shape[-1] % self.stride == 0 else padded[..., self.pad :][..., : x.shape[-1] + 1]
        )
        return torch.relu(pd + dp + self.pool(self.bn5(self.r(pooled))))

    def compute_kernel_and_bias(self) -> tuple[Tensor, Tensor]:
        (a1, b1), (a2, b2), (a3, b3), (a4, b4), (a5, b5) = map(
            get_affine_parameters, self.list_norms()
        )
        p1, p2, r = (layer.weight[:, :, 0, 0] for layer in (self.p1, self.p2, self.r))
        d1, d2 = (layer.weight[:, 0, 0] for layer in (self.d1, self.d2))
        kernel = torch.einsum("o,oj,oi->oij", a1 * a2, d1, p1)
        kernel += torch.einsum("o,oi,i,ij->oij", a4, p2, a3, d2)
        kernel[..., self.pad : self.pad + self.stride] += (a5[:, None] * r / self.stride)[..., None]
        return kernel, a2 * b1 * d1.sum(1) + b2 + a4 * (p2 @ b3) + b4 + b5

    def list_norms(self) -> list[nn.BatchNorm2d]:
        return [self.bn1, self.bn2, self.bn3, self.bn4, self.bn5]

    @torch.no_grad()
    def copy_from(self, other: Foldable, inputs: Tensor) -> None:
        """Each depthwise branch carries an outer tap of three, and the residual the middle one."""
        kernel, bias = other.compute_kernel_and_bias()
        first, middle, last = kernel[:, :, None, None].unbind(4)
        self.p1.weight.copy_(first)
        self.r.weight.copy_(middle * self.stride)
        self.p2.weight.copy_(last - middle * (self.stride - 1))  # pooling reaches the last tap too
        self.d1.weight.copy_(torch.tensor([1.0, 0, 0]))
        self.d2.weight.copy_(torch.tensor([0, 0, 1.0]))
        hooks = [
            norm.register_forward_pre_hook(_set_norm_to_identity) for norm in self.list_norms()
        ]
        self.eval()(inputs)
        for hook in hooks:
            hook.remove()
        self.bn5.bias.add_(bias)
