"""All that determines a fit but is absent from the stored protocol is pinned to its revision.

After a deliberate change, raise the study's revision. The next run writes the new pin file.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from wldr.evaluation import serialize_grid
from wldr.evaluation.baselines import Baseline
from wldr.evaluation.fitting import build_loss
from wldr.evaluation.methods import BUILTIN_METHODS
from wldr.studies import NoiseStudy, RealStudy, SimulationStudy, real, real_splits
from wldr.studies.study import READINGS

PINS = Path(__file__).parent / "revisions"
SPLIT_KEYS = {
    SimulationStudy: {"classes": 5, "imbalance": 20.0},
    NoiseStudy: {"dataset": "cleveland", "noise_kind": "symmetric", "noise_rate": 0.2},
    RealStudy: {"dataset": "cleveland", "variant": "standard", "network": "resnet"},
}


def measure_loss(factory, params):
    """Return the mean loss on fixed logits, in the fifth epoch because a loss may adapt."""
    rng, counts = np.random.default_rng(0), np.array([[400, 90, 10]])
    target = torch.tensor(np.repeat(range(3), counts[0]))[None]
    logits = torch.tensor(rng.normal(size=(1, 3, 500))) + (target == torch.arange(3)[:, None])
    loss = build_loss((factory, params), counts)
    for _ in range(5):
        values = loss.compute_training_loss(logits, target, torch.arange(500)[None])
    return values.mean().item()


def measure_study(study):
    keys = SPLIT_KEYS[type(study)]
    split = study.load_splits(**keys, replicate=1)[-1]
    values = {}
    for subset in split.indices:
        features, labels = split.get_subset(subset)
        values[f"{subset} rows"] = float(np.abs(features).sum(1, dtype=float) @ (labels + 1))
    config = study.get_fit_config(**{key: keys[key] for key in study.stack_keys})
    network = config.network(4, 3, [split.weight_seed]).eval()
    values["initial logits"] = network(torch.ones(1, 4, 1)).abs().sum().item()
    values["batch seed"] = np.random.default_rng(split.batch_seed).random()
    values["training"] = repr(config.training)
    if type(study) is RealStudy:
        values["longer"] = repr(study.get_fit_config("crop", "longer").training)
        (indices,) = real_splits.split_indices(np.arange(500) % 3, "crop", 1)
        values["large set"] = repr({name: int(rows.sum()) for name, rows in indices.items()})
        values["variants"] = repr((real.LARGE_DATASETS, real_splits.FILTER_THRESHOLD))
    for name in [*study.default_losses, *(READINGS if type(study) is SimulationStudy else ())]:
        method = study.apply_grids(BUILTIN_METHODS)[name]
        values[name] = f"{method.selection_score}, {method.decision_rule}"
        for index, params in enumerate(serialize_grid(method.grid)):
            if isinstance(method, Baseline):
                value = method.factory(split)(split.features).std()
            else:
                value = measure_loss(method.factory, params)
            values[f"{name} {index} {params}"] = float(value)
    return values


@pytest.mark.parametrize("study_type", SPLIT_KEYS)
def test_study_is_unchanged_within_a_revision(study_type):
    protocol = study_type().get_protocol()
    path = PINS / f"{protocol['study']}-{protocol['revision']}.json"
    actual = measure_study(study_type())
    if not path.exists():
        path.write_text(json.dumps(actual, indent=2) + "\n")
        pytest.fail(f"wrote {path} for a new revision: commit it")
    expected = {
        key: value if isinstance(value, str) else pytest.approx(value, rel=1e-5)
        for key, value in json.loads(path.read_text()).items()
    }
    assert actual == expected, "raise the study's revision"
