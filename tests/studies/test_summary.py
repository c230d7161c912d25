import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from torch import nn

import wldr
from wldr.studies import add_book_fits, load_results

NAMES = ["ce", "mae", "mse"]
INTERVALS = ["low", "high", "gain_low", "gain_high"]


def make_fits(scores, setting="classes", values=(5, 10)):
    """Make shuffled results from scores indexed by setting, loss and replicate."""
    rows = [
        {setting: values[i], "loss": NAMES[j], "replicate": r, "top1": x, "failed": np.isnan(x)}
        for (i, j, r), x in np.ndenumerate(scores)
    ]
    return pd.DataFrame(rows).sample(frac=1, random_state=0)


def compute_expected_intervals(values, baseline, comparisons):
    own = stats.ttest_1samp(values, 0).confidence_interval()
    return [*own, *stats.ttest_rel(values, baseline).confidence_interval(1 - 0.05 / comparisons)]


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(2, 3), st.integers(2, 12), st.integers(0, 1000))
def test_summarize_study_matches_scipy(loss_count, replicate_count, seed):
    scores = np.random.default_rng(seed).random((2, loss_count, replicate_count))
    fits, pooled = make_fits(scores), scores.mean(0)
    grouped = wldr.summarize_study(fits, "top1", by="classes")
    for summary, values in [
        (wldr.summarize_study(fits, "top1"), pooled),
        (grouped.loc[10], scores[1]),
    ]:
        assert summary.index.tolist() == [NAMES[j] for j in np.argsort(-values.mean(1))]
        expected = compute_expected_intervals(values[1], values[0], loss_count - 1)
        np.testing.assert_allclose(summary.loc["mae", INTERVALS], expected)
        assert summary.loc["mae", "gain"] == pytest.approx((values[1] - values[0]).mean())
        assert (summary["replicates"] == replicate_count).all()


def test_summarize_study_ranks_an_error_in_ascending_order():
    fits = make_fits(np.random.default_rng(0).random((2, 3, 4))).rename(columns={"top1": "brier"})
    assert wldr.summarize_study(fits, "brier")["brier"].is_monotonic_increasing


@pytest.mark.parametrize(("dataset", "overlap"), [("yeast", 20 / 80), ("crop", 20 / 64)])
def test_summarize_study_widens_intervals_only_for_splits_of_one_table(dataset, overlap):
    scores = np.random.default_rng(0).random((1, 3, 8)).repeat(2, axis=0)
    summary = wldr.summarize_study(
        make_fits(scores, "dataset", ["simulator", dataset]), "top1", by="dataset"
    )
    widths = summary["high"] - summary["low"]
    np.testing.assert_allclose(widths[dataset] / widths["simulator"], (1 + 8 * overlap) ** 0.5)


def test_summarize_study_drops_a_failed_replicate_from_that_loss_only():
    scores = np.random.default_rng(0).random((2, 3, 6))
    scores[0, 1, 0] = np.nan
    summary, values = wldr.summarize_study(make_fits(scores), "top1").loc[NAMES], scores.mean(0)
    assert summary[["replicates", "failed"]].values.tolist() == [[6, 0], [5, 1], [6, 0]]
    expected = compute_expected_intervals(values[1, 1:], values[0, 1:], 2)
    np.testing.assert_allclose(summary.loc["mae", INTERVALS], expected)


def test_summarize_study_uses_only_what_every_loss_has():
    scores = np.random.default_rng(0).random((2, 3, 6))
    fits = make_fits(scores).query("loss != 'mae' or (classes == 5 and replicate < 4)")
    actual = wldr.summarize_study(fits, "top1").loc[NAMES, "top1"]
    np.testing.assert_allclose(actual, scores[0, :, :4].mean(1))


def test_summarize_study_ranks_baselines_beside_each_network():
    scores = np.random.default_rng(0).random((3, 3, 4))
    fits = make_fits(scores, "network", ["resnet", "simplenet", "none"]).assign(dataset="heart")
    fits = fits[(fits["network"] == "none") == (fits["loss"] == "mse")]
    gains = wldr.summarize_study(fits, "top1")["gain"].xs("mse", level="loss")
    np.testing.assert_allclose(gains, scores[2, 2].mean() - scores[:2, 0].mean(1))


def test_summarize_study_rejects_invalid_arguments():
    fits = make_fits(np.random.default_rng(0).random((2, 3, 4)))
    disjoint = fits[(fits["loss"] == "ce") == (fits["classes"] == 5)]
    for table, options, message in [
        (fits, {"score": "auc"}, "score must be one of top1; got 'auc'"),
        (fits, {"by": "dataset"}, "by must be one of .*; got 'dataset'"),
        (fits, {"baseline": "rll"}, "lacks .*protocol"),
        (pd.concat([fits, fits]), {}, "several rows with the same classes, replicate and loss"),
        (disjoint, {}, "none is paired"),
    ]:
        with pytest.raises(ValueError, match=message):
            wldr.summarize_study(table, **{"score": "top1"} | options)


def test_summarize_study_pairs_a_custom_loss_with_the_book(run_small, forbid_training):
    fits = run_small("noise", {"custom": nn.CrossEntropyLoss}, epochs=60)
    forbid_training()
    summary = wldr.summarize_study(fits)
    assert set(summary.index) == {"custom", "ce"} and abs(summary.loc["custom", "gain"]) < 0.002
    combined = add_book_fits(fits)
    assert set(combined["loss"]) == {"custom", *load_results("noise")["loss"]}
    assert (combined.groupby("loss").size() == len(fits)).all()
    assert combined["source"].eq("run").equals(combined["loss"].eq("custom"))
    assert set(add_book_fits(fits, ["mae"])["loss"]) == {"custom", "mae"}
    with pytest.raises(ValueError, match=r"baseline must be one of .*; got 'cee'"):
        wldr.summarize_study(fits, baseline="cee")


def test_summarize_study_does_not_pair_another_protocol_with_the_book(run_small):
    with pytest.raises(ValueError, match="epochs=1 and the book's have 60"):
        wldr.summarize_study(run_small("noise", ["mse"]))
