"""The paper's real-data study (chapter 11)."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from wldr.data.preprocess import CORRELATION_THRESHOLD
from wldr.evaluation import FitConfig, Split
from wldr.evaluation.baselines import BASELINES
from wldr.losses.registry import make_grid
from wldr.losses.validation import validate_choices
from wldr.networks import ResNet, SimpleNet
from wldr.studies.facts import compute_facts
from wldr.studies.real_splits import DATASETS, FOLD_COUNT, LARGE_DATASETS, load_folds
from wldr.studies.store import Store
from wldr.studies.study import (
    PAPER_WEIGHTINGS,
    POSTERIOR_METHODS,
    PUBLISHED_BASELINE_METHODS,
    READINGS,
    STANDARD_METHODS,
    Study,
)
from wldr.training import TrainingConfig

#: The paper's schedule, except that the two large sets decay the learning rate earlier.
SCHEDULES = {
    "heart": TrainingConfig(100, 64),
    "crop": TrainingConfig(40, 256, decay_every=30),
    "diabetes": TrainingConfig(16, 256, decay_every=12),
    "maintenance": TrainingConfig(60, 128),
    "cleveland": TrainingConfig(100, 64),
}
_NARROW = {"channels": 4, "positions": 4, "blocks": 1}
_WIDE = {"channels": 16, "positions": 2, "blocks": 1}
#: Chosen on validation rows, by tools/experiments/select_network.py.
RESNET_SIZES: dict[str, Any] = {
    name: _NARROW if name in ("heart", "cleveland") else _WIDE for name in DATASETS
}

_DECADES = [0.001, 0.01, 0.1, 1.0, 10.0, 100.0]
_RAW = make_grid(lam=[*_DECADES, 1000.0], normalize=[False] * 7)
_NORMALIZED = make_grid(lam=_DECADES, normalize=[True] * 6)
#: Wider than the registry's grids, so that the validation score peaks or levels off inside each.
GRIDS = {
    "crammer_singer": make_grid(margin=_DECADES),
    "rll": make_grid(alpha=[1e-12, 1e-8, 1e-5, 1e-4, *_DECADES[:5]]),
    "agce": make_grid(
        a=[0.0001, 0.001, 0.01, 0.1, 0.6, 1.0, 4.0], q=[0.01, 0.1, 0.2, 0.4, 0.6, 2.0, 0.2]
    ),
    "aul": make_grid(a=[1.1, 1.1, 1.5, 3.0, 5.5], q=[30.0, 5.0, 0.9, 0.1, 3.0]),
    "ldr_kl_normalized": _NORMALIZED,
    **dict.fromkeys(("ldr_kl", "wldr_uniform", "wldr_prior"), _RAW + _NORMALIZED),
    **dict.fromkeys(PAPER_WEIGHTINGS, _RAW + _NORMALIZED),
    **dict.fromkeys(("wldr_inverse_raw", "wldr_effective_raw", *POSTERIOR_METHODS), _RAW),
}

#: Other readings of the paper. They are stored as variants.
VARIANT_METHODS = (*POSTERIOR_METHODS, *PUBLISHED_BASELINE_METHODS, *READINGS)
#: The auxiliary experiments, all with the residual network: (variant, data set, methods).
VARIANTS = (
    ("hospital", "heart", (*STANDARD_METHODS, *POSTERIOR_METHODS, *PUBLISHED_BASELINE_METHODS)),
    ("imputed_first", "heart", ("ce",)),
    ("imputed_with_label", "heart", ("ce",)),
    ("target", "maintenance", ("ce",)),
    ("filtered", "maintenance", ("ce",)),
    ("filtered_unscaled", "maintenance", ("ce", "ldr_kl", *PAPER_WEIGHTINGS)),
    *(("longer", dataset, ("ce", "mae")) for dataset in DATASETS[:4]),
)
COLUMNS = [
    *("top1", "top2", "top3", "balanced_accuracy", "macro_precision", "macro_recall", "macro_f1"),
    *("validation_top1", "validation_balanced_accuracy"),
]


@dataclass(frozen=True)
class RealStudy(Study):
    replicates: int | None = None  # by default 10, or 1 of cleveland
    epochs: int = 100  # scales each data set's schedule by epochs / 100
    datasets: Sequence[str] = DATASETS

    keys: ClassVar = ["dataset", "variant", "network", "loss", "replicate"]
    stack_keys: ClassVar = ["dataset", "variant", "network"]
    default_losses = (*STANDARD_METHODS, *BASELINES, *VARIANT_METHODS)
    grids: ClassVar[Mapping[str, Any]] = GRIDS
    fold_count = FOLD_COUNT

    def get_protocol(self) -> dict[str, Any]:
        return {
            "study": "real",
            "revision": 2,
            "keys": [key for key in self.keys if key != "variant"],
            "epochs": self.epochs,
            "schedules": {name: asdict(config) for name, config in SCHEDULES.items()},
            "resnet": RESNET_SIZES,
            "simplenet": "64 hidden units",
            "folds": FOLD_COUNT,
            "threshold": CORRELATION_THRESHOLD,
        }

    def list_fits(self, losses: Sequence[str]) -> pd.DataFrame:
        datasets = validate_choices("datasets", self.datasets, DATASETS)
        resnet_losses = set(losses) - set(BASELINES)
        simplenet_losses = resnet_losses - {*POSTERIOR_METHODS, *READINGS}
        groups: list[tuple] = [
            (dataset, variant, "resnet", names) for variant, dataset, names in VARIANTS
        ]
        for dataset in datasets:
            groups.append((dataset, "standard", "none", BASELINES))
            groups.append((dataset, "standard", "resnet", resnet_losses))
            if dataset != "cleveland":  # which is there only for chapter 11 to refit
                groups.append((dataset, "standard", "simplenet", simplenet_losses))
        rows = [
            (dataset, variant, network, name, replicate)
            for dataset, variant, network, names in groups
            for name in losses
            for replicate in range(self.replicates or (1 if dataset == "cleveland" else 10))
            if name in names and dataset in datasets
        ]
        return pd.DataFrame(rows, columns=self.keys)

    def prepare(self, store: Store, fits: pd.DataFrame) -> None:
        facts = store.get_table("facts", ["dataset", "fact"])
        for dataset in sorted({*fits["dataset"]} - {*facts.read()["dataset"]}):
            facts.write(compute_facts(dataset))

    def load_splits(
        self, dataset: str, replicate: int, variant: str = "standard", **_: str
    ) -> list[Split]:
        return load_folds(dataset, int(replicate), variant)

    def get_fit_config(
        self, dataset: str, variant: str = "standard", network: str = "resnet", **_: Any
    ) -> FitConfig:
        config, factor = SCHEDULES[dataset], 2 if variant == "longer" else 1
        epochs = max(1, round(config.epochs * self.epochs / 100))
        config = replace(config, epochs=factor * epochs, decay_every=factor * config.decay_every)
        if network != "resnet":
            return FitConfig(config, SimpleNet)
        resnet = partial(ResNet, **RESNET_SIZES[dataset])
        return FitConfig(config, resnet, record_curve=dataset in LARGE_DATASETS)

    def format_results(self, results: pd.DataFrame) -> pd.DataFrame:
        arrays = results.reindex(columns=["recall", "confusion", "curve"]).astype(object)
        return results.reindex(columns=COLUMNS).join(arrays.where(arrays.notna(), None))

    def get_tuning_fits(self, fits: pd.DataFrame) -> pd.DataFrame:
        """Tune a large set once, on its first split."""
        is_large = fits["dataset"].isin(LARGE_DATASETS)
        return fits.assign(replicate=fits["replicate"].mask(is_large, 0))

    def assign_tables(self, store: Store, fits: pd.DataFrame) -> list[tuple[Store, pd.DataFrame]]:
        is_main = (fits["variant"] == "standard") & ~fits["loss"].isin(VARIANT_METHODS)
        variants = store.get_table("variants", self.keys)
        return [(store, fits[is_main].drop(columns="variant")), (variants, fits[~is_main])]
