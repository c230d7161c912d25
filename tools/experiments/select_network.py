"""Compare network sizes for the real-data study, on validation rows only.

``python -m tools.experiments.select_network OUTPUT_DIRECTORY [DATASET ...]`` stores the scores, and
prints their means. Every candidate trains with cross-entropy; SimpleNet is the reference.
"""

import json
import sys
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from wldr.evaluation import FitConfig, Split, evaluate_methods, resolve_methods
from wldr.networks import ResNet, SimpleNet
from wldr.studies import RealStudy
from wldr.studies.execution import ExecutionConfig, run_tasks
from wldr.studies.store import Store

PROTOCOL = {
    "study": "network_selection",
    "revision": 2,
    "keys": ["dataset", "network", "training", "replicate"],
}
REPLICATES = {"heart": 10, "maintenance": 2, "crop": 4, "diabetes": 4}
SIZES = {  # channels, positions, blocks
    "heart": [(2, 2, 1), (2, 4, 1), (2, 8, 1), (4, 2, 1), (4, 4, 1), (8, 4, 2)],
    "maintenance": [(4, 4, 1), (8, 4, 1), (8, 4, 2), (16, 2, 1), (16, 4, 1), (32, 2, 1)],
    "crop": [(4, 4, 1), (8, 2, 1), (8, 4, 2), (16, 2, 1)],
    "diabetes": [(4, 4, 1), (8, 2, 1), (8, 4, 2), (16, 2, 1)],
}


def load_validation_splits(dataset: str, replicate: int) -> list[Split]:
    """Return the study's folds, with the validation rows in place of the test rows."""
    return [
        replace(fold, indices={"train": fold.indices["train"], "test": fold.indices["validation"]})
        for fold in RealStudy().load_splits(dataset, replicate)
    ]


def evaluate_network(dataset: str, size: tuple | None) -> pd.DataFrame:
    sizes: dict[str, Any] = dict(zip(("channels", "positions", "blocks"), size or ()))
    training = RealStudy().get_fit_config(dataset).training
    config = FitConfig(training, partial(ResNet, **sizes) if size else SimpleNet, record_curve=True)
    requests = pd.DataFrame({"dataset": dataset, "replicate": range(REPLICATES[dataset])})
    requests = requests.assign(loss="ce", params="{}")
    results = evaluate_methods(requests, resolve_methods("ce"), load_validation_splits, config)
    scores = results[["top1", "balanced_accuracy", "macro_f1", "brier"]].add_prefix("validation_")
    return scores.join(results[["dataset", "replicate", "curve"]]).assign(
        network=json.dumps(sizes) if size else "simplenet", training=json.dumps(vars(training))
    )


def main(output_directory: str, *datasets: str) -> None:
    store = Store(output_directory, PROTOCOL)
    tasks = [
        partial(evaluate_network, dataset, size)
        for dataset in datasets or SIZES
        for size in [None, *SIZES[dataset]]
    ]
    with store.lock():
        for rows in run_tasks(tasks, ExecutionConfig()):
            store.write(store.find_missing(rows))
    scores = store.read().set_index(["dataset", "network"]).filter(like="validation_")
    print(scores.groupby(level=[0, 1]).mean().round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
