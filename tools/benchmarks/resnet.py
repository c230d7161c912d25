"""The stacked residual network, against the same network in ``torch.nn`` with a DataLoader.

The tables are random, with the sizes, networks and batch sizes of the real-data study.
"""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import wldr
from tools.benchmarks.simplenet import train_epoch_with_loader
from tools.benchmarks.timing import time_interleaved
from wldr.networks import ResNet
from wldr.studies import real
from wldr.training import StackedDataset, TrainingConfig, TrainingState, train

#: Features, classes, training rows of a fold, and models in a stack.
SHAPES = {"heart": (25, 5, 590, 50), "maintenance": (8, 6, 6401, 50), "crop": (14, 3, 10_240, 10)}


def _make_convolution(channels: int) -> list[nn.Module]:
    return [nn.Conv1d(channels, channels, 3, padding=1, bias=False), nn.BatchNorm1d(channels)]


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_make_convolution(channels), nn.ReLU(), *_make_convolution(channels)
        )
        reduced = channels // 2
        self.attention = nn.Sequential(
            nn.Linear(channels, reduced), nn.ReLU(), nn.Linear(reduced, channels), nn.Sigmoid()
        )

    def forward(self, h: Tensor) -> Tensor:
        residual = self.body(h)
        return F.relu(h + self.attention(residual.mean(2))[..., None] * residual)


def make_network(
    n_features: int, n_classes: int, channels: int = 8, positions: int = 4, blocks: int = 2
) -> nn.Module:
    """Build one network, from (row, feature) to (row, class)."""
    return nn.Sequential(
        nn.Linear(n_features, channels * positions),
        nn.Unflatten(1, (channels, positions)),
        *_make_convolution(channels),
        nn.ReLU(),
        *(ResidualBlock(channels) for _ in range(blocks)),
        nn.Flatten(),
        nn.Linear(channels * positions, n_classes),
    )


def main() -> None:
    print("Residual network, microseconds per training row and epoch (target: 15x a DataLoader)")
    rng = np.random.default_rng(0)
    for name, (n_features, n_classes, row_count, model_count) in SHAPES.items():
        batch_size, sizes = real.SCHEDULES[name].batch_size, real.RESNET_SIZES[name]
        x = rng.normal(size=(row_count + 1, n_features)).astype("float32")
        y = rng.integers(n_classes, size=row_count + 1)
        # As in the study, the folds differ in size by one row.
        indices = [np.arange(row_count + model % 2) for model in range(model_count)]
        dataset = StackedDataset(torch.tensor(x), torch.tensor(y), indices, range(model_count))
        stack = ResNet(n_features, n_classes, range(model_count), **sizes)
        state = TrainingState(stack, [wldr.make_loss("ce")])
        network = make_network(n_features, n_classes, **sizes)
        table = dataset.features, dataset.labels
        functions = {
            "stack": partial(train, [state], dataset, TrainingConfig(1, batch_size)),
            "loader": partial(train_epoch_with_loader, network, *table, batch_size),
        }
        seconds = time_interleaved(functions, rounds=5)
        loader, stacked = seconds["loader"] / row_count, seconds["stack"] / row_count / model_count
        times = f"DataLoader {1e6 * loader:.1f}, stacked {1e6 * stacked:.2f}"
        print(f"  {name}, {model_count} models: {times} ({loader / stacked:.1f}x)")
