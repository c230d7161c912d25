"""How the real-data study divides and preprocesses each table."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from wldr.data import load_dataset, make_preprocessor, split_stratified
from wldr.data.preprocess import CORRELATION_THRESHOLD
from wldr.evaluation import Split

DATASETS = ("heart", "crop", "diabetes", "maintenance", "cleveland")  # the order fixes the seeds
LARGE_DATASETS = ("crop", "diabetes")
FOLD_COUNT = 5
TEST_FRACTION, VALIDATION_FRACTION = 0.2, 0.16  # of all rows; the second is the size of a fold
FILTER_THRESHOLD = 0.85  # of the variants in which the correlation filter removes a column


def get_overlap(dataset: str) -> float:
    """Return the test rows over the other rows that test sets are drawn from (Proposition 11.1)."""
    return TEST_FRACTION / (1 - TEST_FRACTION - VALIDATION_FRACTION * (dataset in LARGE_DATASETS))


def split_indices(labels: NDArray, dataset: str, replicate: int) -> list[dict[str, NDArray]]:
    """Return the row indices of each model of one split.

    A small set has five models, one per fold of its non-test rows. A large set has one model, with
    as many rows as a fold. Its validation rows are the same in every split, and in no test set.
    """
    seed = np.random.SeedSequence((0, DATASETS.index(dataset), replicate + 1))
    if dataset in LARGE_DATASETS:
        others, validation = split_stratified(labels, DATASETS.index(dataset), VALIDATION_FRACTION)
        train, test = split_stratified(
            labels[others], seed, TEST_FRACTION / (1 - VALIDATION_FRACTION)
        )
        return [{"train": others[train], "validation": validation, "test": others[test]}]
    non_test, test = split_stratified(labels, seed)
    splitter = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=replicate)
    folds = splitter.split(non_test, labels[non_test])
    return [{"train": non_test[a], "validation": non_test[b], "test": test} for a, b in folds]


@lru_cache(maxsize=4)
def _load_table(dataset: str, variant: str) -> tuple[pd.DataFrame, pd.Series]:
    keep = {"hospital": ("dataset",), "target": ("Target",)}.get(variant, ())
    X, y = load_dataset(dataset, keep=keep)
    if variant.startswith("imputed"):  # deliberate leaks, so that their effect can be measured
        table = X.assign(label=y) if variant == "imputed_with_label" else X
        X = make_preprocessor(table).fit(table).impute(table)[X.columns]
    return X, y


@lru_cache(maxsize=20)
def load_folds(dataset: str, replicate: int, variant: str) -> list[Split]:
    """Preprocess each fold from its training rows. Every variant has the same rows and seeds."""
    X, y = _load_table(dataset, variant)
    labels, splits = pd.factorize(y, sort=True)[0], []
    threshold = FILTER_THRESHOLD if variant.startswith("filtered") else CORRELATION_THRESHOLD
    preprocessor = make_preprocessor(X, threshold).set_params(scale=variant != "filtered_unscaled")
    for fold, indices in enumerate(split_indices(labels, dataset, replicate)):
        features = preprocessor.fit(X.iloc[indices["train"]]).transform(X)
        seed = np.random.SeedSequence((1, DATASETS.index(dataset), replicate + 1, fold))
        weight_seed, batch_seed = seed.spawn(2)
        splits.append(Split(features, labels, indices, weight_seed, batch_seed))
    return splits
