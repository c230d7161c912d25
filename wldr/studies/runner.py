"""Running a study, or resuming one."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from wldr.evaluation.methods import (
    BUILTIN_METHODS,
    Losses,
    check_methods,
    compute_fingerprint,
    resolve_methods,
)
from wldr.losses.validation import check_choice
from wldr.studies.execution import ExecutionConfig
from wldr.studies.noise import NoiseStudy
from wldr.studies.real import RealStudy
from wldr.studies.simulation import SimulationStudy
from wldr.studies.store import Store, StoreError
from wldr.studies.tasks import StudyRun
from wldr.studies.tuning import tune_hyperparameters

STUDIES: dict[str, Any] = {"simulation": SimulationStudy, "real": RealStudy, "noise": NoiseStudy}


def _check_custom_methods(run: StudyRun, requested: pd.DataFrame) -> None:
    """Try the user's methods on the class counts of each kind of stack."""
    methods = {name: run.methods[name] for name in run.fingerprints}
    custom = requested[requested["loss"].isin(run.fingerprints)]
    stacks = custom.drop_duplicates(run.study.stack_keys).drop(columns="loss")
    for keys in stacks.to_dict("records"):
        check_methods(methods, run.study.load_splits(**keys)[0].count_classes())


def _check_definitions(run: StudyRun, store: Store) -> None:
    tables = [store.get_table(name, [*run.study.keys, "params"]) for name in ("tuning", "grid")]
    for table in (store, *tables):
        stored = table.read().reindex(columns=["loss", "definition"]).drop_duplicates()
        for name, definition in stored.astype(object).fillna("").itertuples(index=False):
            if name in run.methods and definition != run.fingerprints.get(name, ""):
                raise StoreError(
                    f"{store.directory} holds fits of {name!r} with another definition (code, "
                    "constants or grid). Give the loss a new name, or choose another "
                    "output_directory."
                )


def _run_with_tuning(
    run: StudyRun, store: Store, requested: pd.DataFrame, retune: bool
) -> pd.DataFrame:
    missing = requested if retune else store.find_missing(requested)
    if missing.empty:
        return missing
    cells = missing.drop(columns="replicate").drop_duplicates()
    selected = tune_hyperparameters(run, store, cells, retune)
    if len(stored := store.read()):
        # A fit with other params than those now selected moves to an auxiliary table.
        superseded = stored.merge(cells).merge(selected, "left_anti")
        archive = store.get_table("superseded", [*store.keys, "params"])
        archive.write(superseded)
        store.remove(superseded)
    missing = store.find_missing(requested)
    run.evaluate_missing(store, missing.merge(selected), "training")
    return missing


def _run_with_validation(run: StudyRun, store: Store, requested: pd.DataFrame) -> pd.DataFrame:
    tables = run.study.assign_tables(store, requested)
    missing = pd.concat(requested.loc[table.find_missing(rows).index] for table, rows in tables)
    if len(missing):
        run.study.prepare(store, missing)
        grid = store.get_table("grid", [*run.study.keys, "params"])
        tuning_fits = run.study.get_tuning_fits(missing)
        candidates = run.expand_grids(tuning_fits.drop_duplicates())
        run.evaluate_missing(grid, candidates, "grid")
        best = run.study.select_fits(candidates.merge(grid.read(), "left"), run.methods)
        selected = best.merge(missing)
        requests = missing.assign(params=tuning_fits.merge(best, "left")["params"].to_numpy())
        if len(others := requests[(missing != tuning_fits).any(axis=1)]):  # tuned on another split
            run.evaluate_missing(grid, others, "training")
            selected = pd.concat([selected, others.merge(grid.read())], ignore_index=True)
        for table, rows in run.study.assign_tables(store, selected):
            table.write(rows)
    return missing


def run_study(
    study: str,
    output_directory: Path | str | None = None,
    *,
    losses: Losses | None = None,
    retune: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Train the requested fits that ``output_directory`` lacks, and return all requested fits.

    Args:
        study: "simulation", "real" or "noise".
        output_directory: where the results are stored; by default ``wldr-results/STUDY``.
        losses: method names, or a mapping from names to method names, factories or
            :class:`wldr.Method` objects. By default, the study's own methods.
        retune: in the simulation, select hyperparameters again instead of using the book's.
        options: ``replicates`` and ``epochs``; ``classes`` and ``imbalances`` for the simulation,
            or ``datasets`` for the others; and ``jobs``, ``device``, ``scheduler``, ``compile``
            and ``progress``, which do not affect the results.

    The result's ``attrs`` hold the ``protocol``, and ``trained_count``: the fits that were new.
    """
    check_choice("study", study, list(STUDIES))
    study_names = [field.name for field in fields(STUDIES[study])]
    execution_names = [field.name for field in fields(ExecutionConfig)]
    options = {name: value for name, value in options.items() if value is not None}
    for name in options:
        check_choice("options", name, study_names + execution_names)
    definition = STUDIES[study](**{k: v for k, v in options.items() if k in study_names})
    if retune and not definition.tuning_replicates:
        raise ValueError(f"retune=True applies only to the simulation, but study is {study!r}")
    execution = ExecutionConfig(**{k: v for k, v in options.items() if k in execution_names})
    methods = resolve_methods(definition.default_losses if losses is None else losses)
    custom = [name for name, method in methods.items() if method is not BUILTIN_METHODS.get(name)]
    if conflicts := [name for name in custom if name in BUILTIN_METHODS]:
        raise ValueError(f"losses: {conflicts[0]!r} is a built-in method; give yours another name")
    fingerprints = {name: compute_fingerprint(methods[name]) for name in custom}
    run = StudyRun(definition, definition.apply_grids(methods), execution, fingerprints)
    requested = definition.list_fits(list(methods))
    _check_custom_methods(run, requested)

    store = Store(output_directory or Path("wldr-results", study), definition.get_protocol())
    with store.lock():
        _check_definitions(run, store)
        if definition.tuning_replicates:
            trained = _run_with_tuning(run, store, requested, retune)
        else:
            trained = _run_with_validation(run, store, requested)
        if "variant" in requested:  # auxiliary experiments are stored, but not returned
            requested = requested[requested["variant"] == "standard"]
        tables = definition.assign_tables(store, requested)
        fits = pd.concat(table.read().merge(rows) for table, rows in tables if len(rows))
    fits = fits.drop(columns="variant", errors="ignore").sort_values(store.keys, ignore_index=True)
    trained_count = len(trained.merge(requested))
    fits.attrs = {"protocol": store.protocol, "trained_count": trained_count}
    return fits
