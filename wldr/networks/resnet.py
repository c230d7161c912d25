"""The paper's residual network with channel attention (its Figure 7), as a stack of models."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wldr.networks.simplenet import Seed, init_parameter

KERNEL_SIZE = 3
REDUCTION_RATIO = 2  # of the channels, inside the attention
MOMENTUM, EPS = 0.1, 1e-5  # the defaults of nn.BatchNorm1d


def _apply_linear(weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    return torch.bmm(weight, x).add_(bias[..., None])


class ResNet(nn.Module):
    """One residual network per seed.

    A linear layer gives ``channels`` signals of length ``positions``. A stem convolution follows,
    then ``blocks`` residual blocks of two convolutions and channel attention (Hu et al., 2018),
    then a linear layer to the classes. Each convolution is followed by batch normalisation, whose
    statistics exclude the rows where ``mask`` (model, row) is 0.

    Args:
        n_features: the number of input features.
        n_classes: the number of logits.
        seeds: one per model of the stack, for its initial weights.

    >>> ResNet(4, 3, seeds=[0, 1]).eval()(torch.zeros(2, 4, 10)).shape
    torch.Size([2, 3, 10])
    """

    running_stats: Tensor  #: (layer, mean or variance, model * channel)
    diagonals: Tensor  #: (input channel * kernel offset, output position * input unit)

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        seeds: Sequence[Seed],
        channels: int = 8,
        positions: int = 4,
        blocks: int = 2,
    ) -> None:
        super().__init__()
        if channels < REDUCTION_RATIO or positions < 2 or blocks < 1:
            raise ValueError(
                f"expected channels >= {REDUCTION_RATIO}, positions >= 2 and blocks >= 1, "
                f"got {channels}, {positions} and {blocks}"
            )
        self.signal_shape = channels, positions
        rngs = [np.random.default_rng(seed) for seed in seeds]
        units, layers, reduced = channels * positions, 1 + 2 * blocks, channels // REDUCTION_RATIO
        self.w_in = init_parameter(rngs, n_features, units, n_features)
        self.b_in = init_parameter(rngs, n_features, units)
        # The convolutions have no bias, because batch normalisation would subtract it.
        kernel_shape = layers, channels, channels, KERNEL_SIZE
        self.kernels = init_parameter(rngs, channels * KERNEL_SIZE, *kernel_shape)
        self.scale = nn.Parameter(torch.ones(layers, len(rngs) * channels))
        self.shift = nn.Parameter(torch.zeros(layers, len(rngs) * channels))
        self.w_squeeze = init_parameter(rngs, channels, blocks, reduced, channels)
        self.b_squeeze = init_parameter(rngs, channels, blocks, reduced)
        self.w_excite = init_parameter(rngs, reduced, blocks, channels, reduced)
        self.b_excite = init_parameter(rngs, reduced, blocks, channels)
        self.w_out = init_parameter(rngs, units, n_classes, units)
        self.b_out = init_parameter(rngs, units, n_classes)
        self.register_buffer("running_stats", torch.stack([self.shift, self.scale], 1).detach())
        diagonals = np.stack([np.eye(positions, k=offset) for offset in (-1, 0, 1)])
        diagonals = np.einsum("ij,tpq->itpjq", np.eye(channels), diagonals)
        diagonals = diagonals.reshape(channels * KERNEL_SIZE, positions * units)
        self.register_buffer("diagonals", torch.tensor(diagonals, dtype=torch.float32))

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        # The signals are so short that a convolution is fastest as one banded matrix product.
        bands = self.kernels.flatten(3) @ self.diagonals
        bands = bands.view(*bands.shape[:2], self.b_in.shape[1], -1)  # (model, layer, unit, unit)
        layers = zip(bands.unbind(1), self.scale, self.shift, self.running_stats)
        attention = self.w_squeeze, self.b_squeeze, self.w_excite, self.b_excite

        h = _apply_linear(self.w_in, self.b_in, x).unflatten(1, self.signal_shape)
        h = self._convolve(h, mask, *next(layers)).relu()
        for w_squeeze, b_squeeze, w_excite, b_excite in zip(*(w.unbind(1) for w in attention)):
            residual = self._convolve(h, mask, *next(layers)).relu()
            residual = self._convolve(residual, mask, *next(layers))
            squeezed = _apply_linear(w_squeeze / h.shape[2], b_squeeze, residual.sum(2)).relu_()
            gate = _apply_linear(w_excite, b_excite, squeezed).sigmoid_()
            h = (gate[:, :, None] * residual).add_(h).relu_()
        return _apply_linear(self.w_out, self.b_out, h.flatten(1, 2))

    def _convolve(
        self,
        h: Tensor,
        mask: Tensor | None,
        band: Tensor,
        scale: Tensor,
        shift: Tensor,
        stats: Tensor,
    ) -> Tensor:
        """Apply a convolution and batch normalisation to (model, channel, position, row)."""
        z = torch.bmm(band, h.flatten(1, 2)).view(1, len(scale), -1)
        if mask is None:
            z = F.batch_norm(z, stats[0], stats[1], scale, shift, self.training, MOMENTUM, EPS)
            return z.view_as(h)
        weights = mask[:, None, None].expand_as(h).reshape(z.shape[1:])
        count = weights.sum(1)
        mean = (z[0] * weights).sum(1) / count
        centered = z[0] - mean[:, None]
        variance = (centered.square() * weights).sum(1) / count
        stats.data.lerp_(torch.stack([mean, variance * count / (count - 1)]).detach(), MOMENTUM)
        return (centered * (scale * (variance + EPS).rsqrt())[:, None] + shift[:, None]).view_as(h)
