"""The paper's preprocessing: impute, drop correlated columns, one-hot encode and scale."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import IterativeImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

CORRELATION_THRESHOLD = 0.9  # on the absolute correlation; the paper states no value


def select_uncorrelated_columns(values: NDArray, threshold: float) -> list[int]:
    """Return the indices of the columns that correlate with no earlier selected column.

    >>> select_uncorrelated_columns(np.array([[1, -2, 0], [2, -4, 1], [3, -6, 0]]), threshold=0.9)
    [0, 2]
    """
    standardized = np.asarray(StandardScaler().fit_transform(values))  # a constant becomes 0
    correlation = np.abs(standardized.T @ standardized / len(values)).clip(max=1)
    selected: list[int] = []
    for index in range(values.shape[1]):
        if not (correlation[index, selected] > threshold).any():
            selected.append(index)
    return selected


class Preprocessor(TransformerMixin, BaseEstimator):
    """Convert a DataFrame to a dense float32 array, with statistics from the rows of ``fit``.

    ``levels`` lists the values of each categorical column. Imputation treats a level as its index
    in that list, and rounds to the nearest index. A value outside the list counts as missing.
    With ``scale=False``, numeric columns keep their units.
    """

    def __init__(
        self,
        levels: dict[Any, list[Any]],
        threshold: float = CORRELATION_THRESHOLD,
        scale: bool = True,
    ) -> None:
        self.levels, self.threshold, self.scale = levels, threshold, scale

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        if not 0 < self.threshold <= 1:
            raise ValueError(f"threshold must be in (0, 1], got {self.threshold}")
        self.columns_ = list(X.columns)
        values = self._encode_ordinal(X)
        values[:, np.isnan(values).all(0)] = 0  # an all-missing column becomes a constant
        self.scaler_ = StandardScaler().set_output(transform="default").fit(values)
        # Bayesian ridge regression of each incomplete column on the others, in turn.
        self.imputer_ = IterativeImputer(max_iter=10, skip_complete=True, random_state=0)
        self.imputer_.set_output(transform="default")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            imputed = self.imputer_.fit_transform(self.scaler_.transform(values))
        self.kept_ = list(X.columns[select_uncorrelated_columns(imputed, self.threshold)])
        return self

    def _encode_ordinal(self, X: pd.DataFrame) -> NDArray:
        if missing_columns := [name for name in self.columns_ if name not in X]:
            raise ValueError(f"X is missing the columns {missing_columns}")
        values = np.empty((len(X), len(self.columns_)), order="F")
        for index, name in enumerate(self.columns_):
            if name in self.levels:
                codes = pd.Index(self.levels[name]).get_indexer(X[name])
                values[:, index] = np.where(codes < 0, np.nan, codes)
            else:
                values[:, index] = X[name].to_numpy(float, na_value=np.nan)
        return values

    def impute(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return a copy of ``X`` with its missing values imputed, in the original units."""
        check_is_fitted(self)
        standardized = self.imputer_.transform(self.scaler_.transform(self._encode_ordinal(X)))
        imputed = X.copy()
        for name, values in zip(self.columns_, self.scaler_.inverse_transform(standardized).T):
            if name in self.levels:
                codes = np.rint(values).clip(0, len(self.levels[name]) - 1).astype(int)
                imputed[name] = pd.Categorical.from_codes(codes, self.levels[name])
            else:
                imputed[name] = X[name].astype(float).where(X[name].notna(), values)
        return imputed

    def transform(self, X: pd.DataFrame) -> NDArray:
        imputed, blocks = self.impute(X), []
        for name in self.kept_:
            column, index = imputed[name], self.columns_.index(name)
            if name in self.levels:
                column = pd.get_dummies(column, drop_first=len(self.levels[name]) == 2)
            elif self.scale:
                column = (column - self.scaler_.mean_[index]) / self.scaler_.scale_[index]
            blocks.append(column)
        return np.column_stack(blocks).astype(np.float32, order="C")


def make_preprocessor(X: pd.DataFrame, threshold: float = CORRELATION_THRESHOLD) -> Preprocessor:
    """Return an unfitted transformer for tables like ``X``. Fit it on training rows only.

    ``X`` determines only the categorical (non-numeric) columns and their levels. Of two columns
    whose absolute correlation exceeds ``threshold``, the later one is dropped.

    >>> X = pd.DataFrame({"size": [1.0, 3.0, 1.0, 3.0], "kind": ["a", "a", "b", "b"]})
    >>> make_preprocessor(X).fit_transform(X).tolist()
    [[-1.0, 0.0], [1.0, 0.0], [-1.0, 1.0], [1.0, 1.0]]
    """
    if not isinstance(X, pd.DataFrame):
        raise ValueError(f"X must be a pandas DataFrame, got {type(X).__name__}")
    categorical = X.select_dtypes(exclude="number").astype("category")
    levels = {name: column.cat.categories.tolist() for name, column in categorical.items()}
    return Preprocessor(levels, threshold)
