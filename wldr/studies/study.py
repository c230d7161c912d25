"""What a study defines: its protocol, its splits and its columns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import pandas as pd

from wldr.evaluation import FitConfig, Split, get_selection_scores, select_hyperparameters
from wldr.losses import Method
from wldr.studies.store import Store
from wldr.training import TrainingConfig

PAPER_BASELINES = ("crammer_singer", "rll", "mae", "mse", "rce", "agce", "aul", "ldr_kl")
PAPER_WEIGHTINGS = ("wldr_inverse", "wldr_effective")
STANDARD_METHODS = (*PAPER_BASELINES, *PAPER_WEIGHTINGS, "ce", "wldr_prior")
PUBLISHED_BASELINE_METHODS = ("ldr_kl_normalized", "wldr_inverse_raw", "wldr_effective_raw")
READINGS = (
    *("inverse_margin_1", "effective_margin_1", "effective_beta_0.99", "effective_beta_0.9999"),
    *("rows_inverse", "rows_effective", "kl_term_inverse", "kl_term_effective"),
)
POSTERIOR_METHODS = ("wldr_inverse_posterior", "wldr_effective_posterior")


@dataclass(frozen=True)
class Study(ABC):
    """A study's options are the fields of its subclass."""

    replicates: Any
    epochs: int

    keys: ClassVar[list[str]]  #: the columns that identify a fit
    stack_keys: ClassVar[list[str]]  #: those that the models of one stack have in common
    default_losses: ClassVar[Sequence[str]]
    grids: ClassVar[Mapping[str, Any]] = {}  #: replace those of built-in methods
    fold_count: ClassVar[int] = 1  #: models per replicate, at most
    tuning_replicates: ClassVar[int] = 0  #: if 0, each replicate tunes on its validation rows

    def __post_init__(self) -> None:
        for name in ("replicates", "epochs"):
            value = getattr(self, name)
            if value is not None and (not hasattr(value, "__index__") or value < 1):
                raise ValueError(f"{name} must be an integer of at least 1, got {value!r}")

    @abstractmethod
    def get_protocol(self) -> dict[str, Any]:
        """Return all that determines a fit. Any other change needs a higher "revision"."""

    @abstractmethod
    def list_fits(self, losses: Sequence[str]) -> pd.DataFrame:
        """Return the ``keys`` of every requested fit."""

    @abstractmethod
    def load_splits(self, *args: Any, **keys: Any) -> Sequence[Split]:
        """Return the folds of the replicate that these keys, and nothing else, determine."""

    @abstractmethod
    def format_results(self, results: pd.DataFrame) -> pd.DataFrame:
        """Compute the stored score columns from the pipeline's results."""

    def get_fit_config(self, *args: Any, **keys: Any) -> FitConfig:
        """Return the network and schedule of the stack that holds the fit with these keys."""
        return FitConfig(TrainingConfig(self.epochs))

    def apply_grids(self, methods: Mapping[str, Method]) -> dict[str, Method]:
        """Give each method the grid that this study uses for it."""
        return {k: replace(m, grid=self.grids.get(k, m.grid)) for k, m in methods.items()}

    def prepare(self, store: Store, fits: pd.DataFrame) -> None:
        """Check that the data of these fits can be read, before any training."""
        return None

    def get_tuning_fits(self, fits: pd.DataFrame) -> pd.DataFrame:
        """Return, for each fit, the keys of the fit whose validation rows select its params."""
        return fits

    def select_fits(self, candidates: pd.DataFrame, methods: Mapping[str, Method]) -> pd.DataFrame:
        """Select each fit's grid entry on its validation rows."""
        scores = get_selection_scores(candidates, methods)
        return select_hyperparameters(candidates, self.keys, scores)

    def assign_tables(self, store: Store, fits: pd.DataFrame) -> list[tuple[Store, pd.DataFrame]]:
        """Divide fits among the tables that store them. The first is the study's main table."""
        return [(store, fits)]

    def list_replicates(self, settings: pd.DataFrame, losses: Sequence[str]) -> pd.DataFrame:
        """Cross ``settings`` with every loss and replicate."""
        fits = settings.merge(pd.DataFrame({"loss": losses}), "cross")
        return fits.merge(pd.DataFrame({"replicate": range(self.replicates)}), "cross")[self.keys]
