import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from wldr.data.preprocess import make_preprocessor, select_uncorrelated_columns


def make_table(row_count=200, seed=0):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, row_count))
    sign = pd.Categorical(np.where(a > 0, "plus", "minus"))
    color = rng.choice(["red", "green", "blue"], row_count)
    return pd.DataFrame(
        {"a": a, "b": 50 + 9 * b, "sum": a + b + 0.01 * noise, "sign": sign, "color": color}
    )


def test_preprocessor_standardizes_numbers_and_one_hot_encodes_categories():
    X = make_table()
    Z = make_preprocessor(X).fit_transform(X)
    numbers = X[["a", "b", "sum"]]
    assert Z.dtype == np.float32
    np.testing.assert_allclose(
        Z[:, :3], (numbers - numbers.mean()) / numbers.std(ddof=0), atol=1e-5
    )
    np.testing.assert_array_equal(Z[:, 3], X["sign"] == "plus")
    np.testing.assert_array_equal(Z[:, 4:], pd.get_dummies(X["color"]))


def test_preprocessor_without_scale_keeps_the_units():
    X = make_table()
    Z = make_preprocessor(X).set_params(scale=False).fit_transform(X)
    np.testing.assert_allclose(Z[:, :3], X[["a", "b", "sum"]], rtol=1e-6)


def test_impute_predicts_from_other_columns():
    complete = make_table()
    X = complete.copy()
    X.loc[:19, "b"], X.loc[20:59, "sign"] = np.nan, np.nan
    imputed = make_preprocessor(X).fit(X).impute(X)
    np.testing.assert_allclose(
        imputed["b"], complete["b"], atol=0.5
    )  # the mean would miss by about 9
    assert (imputed["sign"] == complete["sign"])[20:60].mean() > 0.85
    assert imputed["a"].equals(X["a"]) and imputed["b"][20:].equals(X["b"][20:])


def test_preprocessor_uses_training_statistics_only():
    X = make_table()
    X.loc[::7, "b"] = np.nan
    with_outlier = X.copy()
    with_outlier.loc[199, "a"] = 1e9
    expected, actual = (make_preprocessor(T).fit(T[:150]).transform(T) for T in (X, with_outlier))
    np.testing.assert_array_equal(actual[:199], expected[:199])


def test_preprocessor_drops_later_of_two_correlated_columns():
    X = make_table().assign(copy=lambda X: -3 * X["b"])
    assert make_preprocessor(X).fit(X).kept_ == ["a", "b", "sum", "sign", "color"]
    assert make_preprocessor(X, 0.5).fit(X).kept_ == ["a", "b", "color"]
    assert make_preprocessor(X, 1).fit(X).kept_ == list(X)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.floats(0.1, 0.99))
def test_select_uncorrelated_columns_returns_maximal_uncorrelated_set(seed, threshold):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(30, 3)) @ rng.normal(size=(3, 7))
    kept, is_correlated = (
        select_uncorrelated_columns(values, threshold),
        abs(np.corrcoef(values.T)) > threshold,
    )
    np.testing.assert_array_equal(is_correlated[np.ix_(kept, kept)], np.eye(len(kept)))
    assert is_correlated[:, kept].any(1).all()


def test_preprocessor_handles_degenerate_columns():
    X = make_table().assign(constant=1, empty=np.nan, flag=lambda X: X["b"] > 50)
    fitted = make_preprocessor(X).fit(X)
    Z = fitted.transform(X.assign(color="mauve", a=np.nan))
    assert Z.shape == (200, 10) and np.isfinite(Z).all() and (Z[:, 4:7].sum(1) == 1).all()
    np.testing.assert_array_equal(fitted.transform(X[X.columns[::-1]]), fitted.transform(X))


def test_preprocessor_supports_clone_and_pickle():
    X = make_table()
    fitted = make_preprocessor(X).fit(X)
    for other in (clone(fitted).fit(X), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(other.transform(X), fitted.transform(X))


def test_preprocessor_rejects_invalid_input():
    X = make_table()
    with pytest.raises(ValueError, match="DataFrame"):
        make_preprocessor(X.to_numpy())
    with pytest.raises(ValueError, match="threshold"):
        make_preprocessor(X, 0).fit(X)
    with pytest.raises(ValueError, match=r"missing the columns.*'b'"):
        make_preprocessor(X).fit(X).transform(X.drop(columns="b"))
    with pytest.raises(NotFittedError):
        make_preprocessor(X).transform(X)
