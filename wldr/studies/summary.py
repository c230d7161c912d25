"""Ranking the methods of a study, and pairing a user's fits with the book's."""

from collections.abc import Sequence

import pandas as pd

from wldr.evaluation.intervals import add_gains, rank_methods
from wldr.losses.validation import check_choice, validate_choices
from wldr.studies.real_splits import get_overlap
from wldr.studies.store import load_results


def _get_sample_keys(fits: pd.DataFrame) -> list[str]:
    """Return the columns that identify the data and the network of a fit."""
    keys = ("classes", "imbalance", "dataset", "variant", "network", "noise_kind", "noise_rate")
    return [key for key in (*keys, "replicate") if key in fits]


def load_paired_book_fits(fits: pd.DataFrame) -> pd.DataFrame:
    """Return the book's fits on the data, initial weights and batches of ``fits``."""
    if "protocol" not in fits.attrs:
        raise ValueError('fits.attrs lacks "protocol": pass a result of run_study or load_results')
    protocol = fits.attrs["protocol"]
    book = load_results(protocol["study"])
    if changed := [key for key in protocol if protocol[key] != book.attrs["protocol"].get(key)]:
        raise ValueError(
            f"the fits have {changed[0]}={protocol[changed[0]]} and the book's have "
            f"{book.attrs['protocol'].get(changed[0])}, so they cannot be paired: list the methods "
            "to compare with in losses"
        )
    return book.merge(fits[_get_sample_keys(fits)].drop_duplicates())


def add_book_fits(fits: pd.DataFrame, losses: Sequence[str] | None = None) -> pd.DataFrame:
    """Append the book's stored fits of other methods on the same replicates, without training.

    ``losses`` restricts the methods that are added. The column ``source`` tells the two apart.
    """
    book = load_paired_book_fits(fits)
    if book.empty:
        raise ValueError("the book has no fits in these settings: list other methods in losses")
    if losses is not None:
        book = book[book["loss"].isin(validate_choices("losses", losses, book["loss"].unique()))]
    book = book[~book["loss"].isin(fits["loss"])]
    combined = pd.concat([fits.assign(source="run"), book.assign(source="book")], ignore_index=True)
    combined.attrs = fits.attrs
    return combined


def _rank_group(fits: pd.DataFrame, score: str) -> pd.DataFrame:
    """Rank the methods on the settings and replicates that every one of them has."""
    loss_counts = fits.groupby(_get_sample_keys(fits))["loss"].transform("size")
    fits = fits[loss_counts == fits["loss"].nunique()]
    if fits.empty:
        raise ValueError("no setting and replicate has a fit of every loss, so none is paired")
    means = fits.groupby(["replicate", "loss"])[[score, "gain"]].mean(skipna=False)
    overlap = max(map(get_overlap, {*fits.get("dataset", ())} - {"simulator"}), default=0)
    values, gains = means[score].unstack(), means["gain"].unstack()
    ranking = rank_methods(values, gains, score, overlap)
    return ranking.assign(replicates=values.count(), failed=fits.groupby("loss")["failed"].sum())


def summarize_study(
    fits: pd.DataFrame,
    score: str = "balanced_accuracy",
    baseline: str = "ce",
    by: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Rank the methods by their mean ``score``, with intervals of their gains over ``baseline``.

    Each group ``by`` is ranked separately; by default the real-data study is grouped by data set
    and network. Within a group, each replicate's scores are averaged over the settings. Only the
    settings and replicates that every method has are used. If ``fits`` lacks ``baseline``, the
    book's stored fits supply it.

    The columns are ``score``, ``low`` and ``high`` (mean and 95% interval); ``gain``, ``gain_low``
    and ``gain_high`` (the paired difference, with simultaneous intervals within a group);
    ``replicates`` (those without a failed fit); and ``failed`` (the number of diverged fits).
    """
    check_choice("score", score, fits.select_dtypes("floating").columns)
    if not (fits["loss"] == baseline).any():
        names = fits["loss"].unique()
        fits = add_book_fits(fits)
        check_choice("baseline", baseline, fits["loss"].unique())
        fits = fits[fits["loss"].isin([*names, baseline])]
    keys = _get_sample_keys(fits)
    if "network" in fits:  # the baselines without a network are ranked beside each network
        shared, fits = fits[fits["network"] == "none"], fits[fits["network"] != "none"]
        copies = [shared.assign(network=name) for name in fits["network"].unique() if len(shared)]
        fits = pd.concat([fits, *copies]) if len(fits) else shared
    if fits.duplicated([*keys, "loss"]).any():
        raise ValueError(f"fits has several rows with the same {', '.join(keys)} and loss")
    default_groups = ["dataset", "network"] if "network" in fits else []
    groups = default_groups if by is None else [by] if isinstance(by, str) else list(by)
    for column in groups:
        check_choice("by", column, fits.columns.drop("loss"))
    fits = fits[[*dict.fromkeys([*keys, *groups]), "loss", "failed", score]].astype({score: float})
    fits = add_gains(fits, score, baseline, keys)
    if not groups:
        return _rank_group(fits, score)
    rankings = {key: _rank_group(group, score) for key, group in fits.groupby(groups)}
    return pd.concat(rankings, names=groups)


def format_study_report(fits: pd.DataFrame, score: str) -> str:
    """Describe a run: its ranking, the fits trained and reused, and its agreement with the book."""
    trained_count, shown = fits.attrs["trained_count"], fits
    lines = [
        f"Fits: {trained_count:,} trained, {len(fits) - trained_count:,} reused from the "
        f"directory, {fits['failed'].sum():,} failed."
    ]
    try:
        book = load_paired_book_fits(fits)
    except ValueError:
        book = fits[:0]
    pairs = fits.merge(book, on=[*_get_sample_keys(fits), "loss"], suffixes=("", "_book"))
    if len(pairs):
        difference = 100 * (pairs["top1"] - pairs["top1_book"]).abs()
        lines.append(
            f"Top-1 differs from the book's {len(pairs):,} stored fits by {difference.mean():.2f} "
            f"points on average, and by {difference.max():.2f} at most."
        )
    if book.empty:
        lines.append("The book has no stored fits of this protocol and these settings.")
    elif "definition" in fits and fits["definition"].notna().any():
        shown = add_book_fits(fits)
        lines.append("The other methods are the book's stored fits on the same replicates.")
    baseline = "ce" if (shown["loss"] == "ce").any() else shown["loss"].iloc[0]
    summary = summarize_study(shown, score, baseline)
    # With few replicates, a t interval can be wider than the range of the score.
    summary[summary.columns[:6]] = 100 * summary.iloc[:, :6].clip([0, 0, 0, -1, -1, -1], 1, axis=1)
    title = f"Mean {score}, in per cent, and gain over {baseline} (95% intervals)"
    return "\n".join([title, summary.to_string(float_format="{:.2f}".format, na_rep="-"), *lines])
