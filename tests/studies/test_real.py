import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from wldr import Method, load_dataset
from wldr.evaluation.methods import BUILTIN_METHODS
from wldr.studies import RealStudy, load_results, real, real_splits
from wldr.studies.facts import compute_facts
from wldr.studies.real_splits import split_indices
from wldr.studies.store import Store
from wldr.studies.tasks import StudyRun

STUDY = RealStudy()
CLASS_COUNTS = st.lists(st.integers(25, 400), min_size=2, max_size=5)
requires_files = pytest.mark.skipif(
    not os.environ.get("WLDR_DATA"), reason="WLDR_DATA does not name the paper's four files"
)


@pytest.fixture(autouse=True)
def forbid_download(monkeypatch, tmp_path):
    monkeypatch.setenv("WLDR_DATA", os.environ.get("WLDR_DATA") or str(tmp_path))


@pytest.fixture
def substitute_table(monkeypatch):
    """Return a function that substitutes ``X`` and ``y`` for every data set's file."""
    monkeypatch.setattr(real, "load_folds", real_splits.load_folds.__wrapped__)  # without its cache
    return lambda X, y: monkeypatch.setattr(real_splits, "_load_table", lambda *args: (X, y))


@settings(derandomize=True, deadline=None, max_examples=20)
@given(CLASS_COUNTS, st.integers(0, 50))
def test_split_indices_gives_a_small_set_five_folds(counts, replicate):
    labels = np.repeat(np.arange(len(counts)), counts)
    folds = split_indices(labels, "heart", replicate)
    for indices in folds:
        assert sorted(np.concatenate(list(indices.values()))) == list(range(len(labels)))
        assert np.bincount(labels[indices["test"]]).tolist() == [n // 5 for n in counts]
    held_out = np.concatenate([folds[0]["test"], *(indices["validation"] for indices in folds)])
    assert len(folds) == 5 and sorted(held_out) == list(range(len(labels)))


@settings(derandomize=True, deadline=None, max_examples=20)
@given(CLASS_COUNTS, st.integers(0, 50))
def test_split_indices_tunes_a_large_set_on_rows_outside_every_test_set(counts, replicate):
    labels = np.repeat(np.arange(len(counts)), counts)
    (first,), (indices,) = (split_indices(labels, "crop", r) for r in (0, replicate + 1))
    np.testing.assert_array_equal(first["validation"], indices["validation"])
    assert {*first["test"]} != {*indices["test"]}
    assert sorted(np.concatenate(list(indices.values()))) == list(range(len(labels)))
    assert np.all(abs(np.bincount(labels[indices["test"]]) - np.array(counts) / 5) < 1)


def test_load_splits_fits_the_preprocessor_on_training_rows_only(substitute_table):
    X, y = load_dataset("cleveland")
    expected = STUDY.load_splits("cleveland", 0)[0]
    X.loc[X.index[np.r_[expected.indices["test"], expected.indices["validation"]]], "chol"] = 10**9
    substitute_table(X, y)
    actual = STUDY.load_splits("cleveland", 0)[0]
    np.testing.assert_array_equal(actual.get_subset("train")[0], expected.get_subset("train")[0])
    assert not np.allclose(actual.get_subset("test")[0], expected.get_subset("test")[0])


def test_select_fits_uses_validation_scores_only():
    candidates = pd.DataFrame(
        {
            "params": ["failed", "first", "tied", "balanced"],
            "validation_top1": [np.nan, 0.7, 0.7, 0.6],
            "validation_balanced_accuracy": [np.nan, 0.1, 0.2, 0.3],
            "top1": [1.0, 0.1, 0.9, 0.9],
        }
    ).assign(dataset="heart", variant="standard", network="resnet", replicate=0)
    fits = pd.concat([candidates.assign(loss=name) for name in ("wldr_inverse", "wldr_prior")])
    assert STUDY.select_fits(fits, BUILTIN_METHODS)["params"].tolist() == ["first", "balanced"]


def test_real_study_fits_a_large_set_at_the_tuned_params(
    run_small, substitute_table, tmp_path, monkeypatch
):
    X, y = load_dataset("cleveland")
    substitute_table(X, y.clip(upper=2))
    monkeypatch.setattr(
        real, "compute_facts", lambda name: compute_facts("cleveland").assign(dataset=name)
    )
    custom = Method(nn.CrossEntropyLoss, [{"label_smoothing": x} for x in (0.0, 0.5)])
    losses = {"custom": custom} | {name: name for name in ("ce", "rll", "wldr_inverse_posterior")}
    fits = run_small("real", losses, datasets=["crop"], epochs=10)
    grid, variants = (
        load_results("real", tmp_path / "results", name) for name in ("grid", "variants")
    )
    tuning = grid.query("replicate == 0 and variant == 'standard'")
    best = tuning.groupby(["network", "loss"])["validation_top1"].max()
    for key, rows in fits.groupby(["network", "loss"]):
        assert rows["params"].nunique() == 1 and rows["validation_top1"].iloc[0] == best[key]
    # Each network fits the whole grid on the first split, and one entry on the second.
    expected = {"custom": 2 * (2 + 1), "rll": 2 * (len(real.GRIDS["rll"]) + 1)}
    assert grid["loss"].value_counts()[list(expected)].to_dict() == expected
    assert {len(curve) for curve in fits.query("network == 'resnet'")["curve"]} == {4}
    assert {len(curve) for curve in variants.query("variant == 'longer'")["curve"]} == {8}


@requires_files
@pytest.mark.parametrize("dataset", ["heart", "maintenance", "crop", "diabetes"])
def test_compute_facts_matches_the_book(dataset):
    expected = load_results("real", beside="facts").query("dataset == @dataset")
    actual = compute_facts(dataset).sort_values("fact")
    assert actual["fact"].tolist() == expected["fact"].tolist()
    np.testing.assert_allclose(actual["value"], expected["value"])


def test_book_results_are_complete_and_follow_the_protocol():
    book, store = load_results("real"), Store("", STUDY.get_protocol())
    assert book.attrs["protocol"] == store.protocol
    (_, requested), _ = STUDY.assign_tables(store, STUDY.list_fits(STUDY.default_losses))
    assert len(book) == len(requested) == len(book.merge(requested))


def test_select_fits_reproduces_the_book_selections():
    book = load_results("real").assign(variant="standard")
    run = StudyRun(STUDY, STUDY.apply_grids(BUILTIN_METHODS))
    tuning_fits = STUDY.get_tuning_fits(book[STUDY.keys])
    candidates = run.expand_grids(tuning_fits.drop_duplicates())
    results = candidates.merge(load_results("real", beside="grid"))
    assert len(results) == len(candidates)
    selected = tuning_fits.merge(STUDY.select_fits(results, run.methods), "left")
    assert selected["params"].tolist() == book["params"].tolist()


@pytest.mark.parametrize("dataset", ["cleveland", pytest.param("heart", marks=requires_files)])
def test_real_refits_match_the_book(run_small, dataset):
    actual = run_small("real", ["mse", "majority"], datasets=[dataset], replicates=1, epochs=100)
    expected = actual[actual.attrs["protocol"]["keys"]].merge(load_results("real"))
    scores = ["top1", "macro_f1"]
    np.testing.assert_allclose(actual[scores], expected[scores], atol=0.03)
