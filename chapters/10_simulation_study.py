# %% [markdown]
# # 10 The simulation study
#
# Li and Lin report that WLDR-KL classifies best on their simulated data: by a moderate amount, in
# most settings, and by more as the classes multiply. [Chapter 08](08_what_the_loss_learns.ipynb)
# predicts that the class weights, as we rebuilt them, move decisions away from the Bayes rule. Can
# both be right?
#
# They can. The public code of LDR-KL, the paper's closest baseline, normalises its logits, and that
# costs accuracy when there are many classes. Against that baseline, WLDR-KL on raw logits shows the
# pattern that the paper reports. So does the same loss with no class weights at all. Against an
# LDR-KL that may use raw logits too, almost none of the lead remains. We do not know what the
# authors ran, so this is one way in which their result can arise, and not a finding about their
# code.
#
# By the end of this chapter you will be able to
#
# - tell a real lead from a lucky one, with paired intervals corrected for many comparisons;
# - read our versions of the paper's Tables 1-3 and Figures 4-6, under two protocols;
# - attribute a lead to its causes, one change at a time;
# - train thousands of networks at once, and add a loss of your own to the tables.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Imports
import json
import tempfile
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch

import wldr
from wldr import paths, plots, report
from wldr.checks import assert_close, check_exercise
from wldr.evaluation import compute_intervals, evaluate_methods, resolve_methods
from wldr.networks import SimpleNet
from wldr.studies import (
    PAPER_BASELINES,
    PAPER_WEIGHTINGS,
    POSTERIOR_METHODS,
    STANDARD_METHODS,
    SimulationStudy,
    add_book_fits,
    load_results,
)
from wldr.training import StackedDataset, TrainingConfig, TrainingState, train

plots.use_style()
torch.set_num_threads(1)

# %% [markdown]
# **What to try.** The parameters choose the settings that every table and figure covers; the text
# quotes their default values. Try `classes = [20]` with `imbalances = [5, 100]`, where the
# protocols differ most, or `score = "top3"`, and watch the first row of Table 10.8. The book stores
# the default settings. Any other, such as `classes = [8]` with `imbalances = [30]`, is trained now,
# in about a minute for each setting, and every table then rests on only `replicate_count` data sets
# for each setting. Set `train_own_loss = True` to see a new loss in the tables and figures.

# %% tags=["parameters"]
classes = [5, 10, 20]  # numbers of classes K: distinct integers from 4 to 20
imbalances = [5, 10, 20, 50, 100]  # imbalance ratios: distinct numbers from 1 to 100
score = "top1"  # of Figures 10.1 to 10.3 and Table 10.8: "top1", "top2" or "top3"
replicate_count = 3  # data sets for each fit that is trained now, an integer from 2 to 50
train_own_loss = False  # True or False: whether Section 10.8.2 trains a loss of yours

# %% jupyter={"source_hidden": true} tags=["folded"]
# Validate the parameters
if not classes or not all(isinstance(k, int) and 4 <= k <= 20 for k in classes):
    raise ValueError(f"classes must list integers from 4 to 20, got {classes!r}")
if not imbalances or not all(1 <= ratio <= 100 for ratio in imbalances):
    raise ValueError(f"imbalances must list numbers from 1 to 100, got {imbalances!r}")
if len(set(classes)) < len(classes) or len(set(imbalances)) < len(imbalances):
    raise ValueError(f"classes and imbalances must not repeat a value: {classes}, {imbalances}")
if score not in ("top1", "top2", "top3"):
    raise ValueError(f"score must be 'top1', 'top2' or 'top3', got {score!r}")
if not isinstance(replicate_count, int) or not 2 <= replicate_count <= 50:
    raise ValueError(f"replicate_count must be an integer from 2 to 50, got {replicate_count!r}")
if not isinstance(train_own_loss, bool):
    raise ValueError(f"train_own_loss must be True or False, got {train_own_loss!r}")
at_defaults = (classes, imbalances, score) == ([5, 10, 20], [5, 10, 20, 50, 100], "top1")

# %% [markdown] index_terms=["setting", "replicate", "experimental protocol"]
# ## 10.1 Two experimental protocols
#
# A **setting** is a number of classes and an imbalance ratio; the paper has 15. A **replicate** is one
# data set of 5,000 examples from the simulator of [chapter 09](09_simulator.ipynb). A *method* is a
# loss with a rule for choosing its hyperparameters. An **experimental protocol** fixes everything
# else that could change a score.
#
# **Table 10.1.** What our two protocols share.
#
# | Item | Choice | Source |
# |---|---|---|
# | split | 80% of each class for training, 20% for testing | stated |
# | optimiser | Adam at 0.001, times 0.1 every 50 epochs | stated |
# | the paper's ten methods | eight baselines, and WLDR-KL with two weightings | stated; formulas rebuilt |
# | metrics | top-1, top-2 and top-3 accuracy; MAE and MSE | stated; errors on class indices are ours |
# | network | one hidden ReLU layer of 64 units, on standardised inputs | ours; the paper names "SimpleNet" |
# | training | 100 epochs, batches of at most 64 | ours |
# | tuning | in each setting, by top-1 accuracy on 16 other replicates | ours |
# | LDR-KL and WLDR-KL | margin 0.1; $\lambda$ from 0.1, 1 and 10 | ours |
#
# Our copy of the paper gives neither the $\beta$ of its effective-number weights, nor whether logits
# are normalised ([Section 8.9](08_what_the_loss_learns.ipynb#8.9-Normalised-logits)). The protocols fill those gaps differently.

# %% [markdown] index_terms=["researcher degrees of freedom"]
# **Table 10.2.** Where they differ. [The page on protocols](../docs/protocols.md) lists every grid.
#
# | Item | Published-baseline protocol | Standard protocol |
# |---|---|---|
# | logits of LDR-KL | always normalised | raw or normalised, by tuning |
# | logits of WLDR-KL | always raw | raw or normalised, by tuning |
# | $\beta$ of the effective weighting | 0.99 | 0.999 |
# | replicates | 900, numbered 100 to 999 | 1,000, numbered 0 to 999 |
#
# The *standard protocol* came first, and gives both losses the same choices. The *published-baseline
# protocol* asks what an author would see who took LDR-KL from its public code, and wrote WLDR-KL
# directly from Lemma 1. **We found it by searching** for a protocol that gives the paper's result,
# after we had seen the standard results. Such choices are called **researcher degrees of freedom**:
# with enough of them, one can find a pattern in noise. The search used replicates 0 to 99, so we
# fixed the protocol in writing and score it only on later ones. That guards against a chance
# pattern. It does not show that the authors made the same choices.
#
# ### 10.1.1 What the public baselines compute
#
# The file `loss.py` in the code of Zhu, Ying and Yang (2023) has a class for each of the paper's eight
# baselines. In the version that we read, three need comment. Write $\hat p=\operatorname{softmax}(f)$.
#
# - **LDR-KL** (`LDRLoss_V1`) first replaces $f$ by $\operatorname{softplus}(f)$ divided by its mean over
#   the classes. No option turns this off. The rest is Lemma 1 with a uniform reference.
# - **MAE** (`MAELoss`) computes $\sum_k([k=y]-\hat p_k)$, with no absolute value. That is $1-1=0$ for
#   all logits, so its gradient is zero up to rounding.
# - **RLL** (`RLLLoss`) has the published term $-\log(\alpha+\hat p_y)$. But where the published loss
#   adds $\frac1{K-1}\sum_{k\ne y}\log(\alpha+\hat p_k)$, it adds
#   $\frac1{K-1}\log\sum_k(\alpha+e^{g_k})$, with $g_k=[k\ne y]f_k-\sum_jf_j$. This is another loss:
#   it changes when a constant is added to every logit, although $\hat p$ does not.
#
# We do not know whether Li and Lin used that file. Both protocols use the published formulas of MAE
# and RLL ([chapter 06](06_reweighted_losses.ipynb)); only the normalisation is taken from the code.
#
# ### 10.1.2 The stored fits
#
# The results are stored with one row for each fit. We keep the replicates on which every method has
# been fitted in every setting. A setting that is not stored is trained here, with the
# hyperparameters of the nearest stored one.

# %%
SETTING = ["classes", "imbalance"]
FIRST_UNSEEN_REPLICATE = 100
study = SimulationStudy()
standard_store = load_results("simulation")
published_store = load_results("simulation", paths.RESULTS / "published_baseline")
stored = pd.concat([standard_store, published_store], ignore_index=True)
tuned = stored[[*SETTING, "loss", "params"]].drop_duplicates()  # what tuning selected


def find_nearest_setting(class_count, ratio):
    return (
        min(study.classes, key=lambda k: abs(k - class_count)),
        min(study.imbalances, key=lambda r: abs(np.log(r / ratio))),
    )


def train_setting(setting, losses):
    """Fit `losses` on `replicate_count` replicates of one setting."""
    nearest = tuned[(tuned[SETTING] == list(find_nearest_setting(*setting))).all(axis=1)]
    replicates = pd.DataFrame({"replicate": FIRST_UNSEEN_REPLICATE + np.arange(replicate_count)})
    requests = nearest[nearest["loss"].isin(losses)].merge(replicates, "cross")
    requests = requests.assign(classes=setting[0], imbalance=float(setting[1]))
    methods = resolve_methods(losses)
    results = evaluate_methods(requests, methods, study.load_splits, study.get_fit_config())
    return results[[*requests, "failed"]].join(study.format_results(results))


def select_complete(fits, losses):
    """The fits of `losses`, on the replicates that have all of them in every setting."""
    fits = fits[fits["loss"].isin(losses)]
    fit_counts = fits.groupby("replicate")["loss"].transform("size")
    return fits[fit_counts == len(settings) * len(losses)]


settings, all_methods = list(product(classes, imbalances)), list(tuned["loss"].unique())
new_fits = [train_setting(s, all_methods) for s in settings if s != find_nearest_setting(*s)]
fits = stored[stored["classes"].isin(classes) & stored["imbalance"].isin(imbalances)]
fits = pd.concat([fits, *new_fits], ignore_index=True)

standard = select_complete(fits, [*STANDARD_METHODS, *POSTERIOR_METHODS])
unseen = select_complete(fits[fits["replicate"] >= FIRST_UNSEEN_REPLICATE], all_methods)

# The published-baseline protocol replaces three methods, and keeps the other baselines.
REPLACEMENTS = {
    "ldr_kl_normalized": "ldr_kl",
    "wldr_inverse_raw": "wldr_inverse",
    "wldr_effective_raw": "wldr_effective",
}
published = unseen[~unseen["loss"].isin(REPLACEMENTS.values())].replace({"loss": REPLACEMENTS})
protocols = {"published-baseline": published, "standard": standard}

for name, protocol_fits in protocols.items():
    count, failure_count = protocol_fits["replicate"].nunique(), protocol_fits["failed"].sum()
    print(f"{name} protocol: {count:,} replicates of each setting; {failure_count} failed fits")

# %% [markdown]
# **Table 10.3.** The hyperparameters that tuning selected for the three KL losses, and the number of
# the 15 stored settings that selected each. A dagger marks the paper's own methods, here and below.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 10.3
SCORE_NAMES = {"top1": "top-1", "top2": "top-2", "top3": "top-3", "mae": "MAE", "mse": "MSE"}


def get_label(loss):
    is_proposed = REPLACEMENTS.get(loss, loss) in PAPER_WEIGHTINGS or "_beta_" in loss
    return plots.LABELS.get(loss, loss) + " †" * is_proposed


choices = tuned[tuned["loss"].isin([*REPLACEMENTS, *REPLACEMENTS.values()])]
selected = choices["params"].map(json.loads)
choices = choices.assign(
    protocol=np.where(choices["loss"].isin(REPLACEMENTS), *protocols),
    method=choices["loss"].replace(REPLACEMENTS).map(get_label),
    logits=["normalised" if entry["normalize"] else "raw" for entry in selected],
    lam=[entry["lam"] for entry in selected],
)
choice_counts = choices.groupby(["protocol", "method", "logits", "lam"]).size()
plots.show_table(choice_counts.unstack(fill_value=0).rename(columns="λ = {:g}".format))

# %% [markdown]
# Given the choice, LDR-KL takes raw logits in all 15 settings. That is the first sign that
# normalisation handicaps it. The paper's two weightings take normalised logits in 21 of their 30
# cases, which matters in Section 10.6.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
standard_choices = choices[choices["protocol"] == "standard"]
normalized_counts = (standard_choices["logits"] == "normalised").groupby(choices["loss"]).sum()
actual_counts = [normalized_counts["ldr_kl"], normalized_counts[list(PAPER_WEIGHTINGS)].sum()]
assert_close(actual_counts, [0, 21], "settings in which LDR-KL and WLDR-KL normalise")
assert not tuned.duplicated([*SETTING, "loss"]).any(), "a setting has two selected params"
if at_defaults:
    replicate_counts = [table["replicate"].nunique() for table in protocols.values()]
    assert_close(replicate_counts, [900, 1000], "replicates of the two protocols")
    assert not fits["failed"].any(), f"{fits['failed'].sum()} fits failed"

# %% [markdown] index_terms=["paired comparison", "common random numbers", "Bonferroni correction", "family-wise error rate"]
# ## 10.2 Paired comparisons
#
# Data sets differ far more than losses do: some draws of the simulator are simply easier. So within a
# replicate all methods get the same data, initial weights and batches, a design known as **common
# random numbers**. A **paired comparison** subtracts two methods' scores replicate by replicate,
# which cancels what they share.
#
# > **Proposition 10.1 (pairing, and many comparisons).** Let two methods score $A_i$ and $B_i$ on
# > independent replicates $i=1,\dots,N$ of one setting. The mean of $A_i-B_i$ has variance
# > $(\operatorname{Var}A+\operatorname{Var}B-2\operatorname{Cov}(A,B))/N$. If each of $m$ intervals
# > misses its true value with probability at most $0.05/m$, then with probability at least $0.95$
# > none misses, however the intervals depend on each other.
#
# *Proof.* Each difference has the variance $\operatorname{Var}A+\operatorname{Var}B-2\operatorname{Cov}(A,B)$,
# and a mean of $N$ independent terms divides that by $N$. For the second part, the probability of a
# union of events is at most the sum of their probabilities, here $m\cdot0.05/m$. $\blacksquare$
#
# The second part is the **Bonferroni correction**. It bounds the **family-wise error rate**, the
# probability that any of the intervals misses. We need it whenever we name a winner, because a winner
# is picked *after* looking: among many equal methods, one always leads. Each interval here is
# Student's $t$ interval, exact for normal differences and close to it for means of many replicates.

# %% tags=["check"]
# Check of Proposition 10.1: 4,000 simulated studies of 11 methods that are all equally good
rng = np.random.default_rng(10)
difficulty = rng.normal(scale=3, size=(30, 4000, 1))
null_scores = difficulty + rng.normal(size=(30, 4000, 11))  # variance 10, covariance 9
null_gains = pd.DataFrame((null_scores[..., 1:] - null_scores[..., :1]).reshape(30, -1))


def find_misses(comparisons):
    intervals = compute_intervals(null_gains, comparisons)
    return ((intervals["low"] > 0) | (intervals["high"] < 0)).to_numpy().reshape(4000, 10)


variance, expected_variance = null_gains.mean().var(), (10 + 10 - 2 * 9) / 30
plain, corrected = find_misses(1), find_misses(10)
rates = plain.mean(), plain.any(axis=1).mean(), corrected.any(axis=1).mean()
print(f"variance of the mean difference: {variance:.4f}; formula: {expected_variance:.4f}")
print(f"one interval misses in {rates[0]:.0%} of studies, and some one of ten in {rates[1]:.0%}")
print(f"after the correction, some one of ten misses in {rates[2]:.0%}")
assert_close(variance, expected_variance, "variance of the mean difference", rtol=0.05)
assert_close(rates[0], 0.05, "error rate of one 95% interval", atol=0.01)
assert rates[1] > 0.25 and rates[2] < 0.05, f"family-wise error rates: {rates[1:]}"

# %% [markdown]
# Uncorrected, more than a quarter of these studies would announce a difference that is not there.

# %% [markdown]
# ## 10.3 The published-baseline protocol
#
# Two functions make the paper's tables and figures from any set of fits. Beside the paper's ten
# methods we show cross-entropy, and the Bayes-optimal score of [Proposition 9.3](09_simulator.ipynb#cell-id=proposition-9-3) on the same test
# examples. Each metric has its own Bayes rule, so no one classifier attains that whole column.

# %%
PAPER_METHODS = [*PAPER_BASELINES, *PAPER_WEIGHTINGS]


def compute_means(fits):
    """One row for each setting and metric; one column for each method, and the Bayes rules."""
    means = fits.groupby([*SETTING, "loss"])[list(SCORE_NAMES)].mean().stack().unstack("loss")
    bayes = fits.groupby(SETTING)[[f"bayes_{name}" for name in SCORE_NAMES]].mean()
    means["bayes"] = bayes.set_axis(list(SCORE_NAMES), axis=1).stack()
    return means.astype(float).rename_axis([*SETTING, "metric"])


def compute_gains(fits, losses=PAPER_METHODS):
    """Each method's paired gain over LDR-KL in each setting, with corrected intervals."""
    return wldr.summarize_study(fits[fits["loss"].isin(losses)], score, "ldr_kl", by=SETTING)


published_means, published_gains = compute_means(published), compute_gains(published)

# %% [markdown]
# **Table 10.4.** The paper's Tables 1-3 under the published-baseline protocol, one for each $K$.
# Accuracies are in per cent. The rows "MAE" and "MSE" are errors in the class index, where lower is
# better; the columns with those names are losses. Bold marks the best mean of the paper's ten methods,
# before rounding.


# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 10.4
def show_means(means, losses=PAPER_METHODS):
    """Display one table for each number of classes, with the best of `losses` in bold."""
    means = means[[*losses, "ce", "bayes"]]
    is_error = means.index.isin(["mae", "mse"], level="metric")
    merits = means[losses].mul(np.where(is_error, -1, 1), axis=0)
    is_best = merits.eq(merits.max(axis=1), axis=0).reindex_like(means).eq(True)
    means = means.mul(np.where(is_error, 1, 100), axis=0)
    for class_count in means.index.unique("classes"):
        block, is_block_best = (
            frame.loc[class_count].swaplevel().loc[list(SCORE_NAMES)] for frame in (means, is_best)
        )
        block = block.rename(index=SCORE_NAMES, level=0).rename(index="{:g}".format, level=1)
        block = block.rename(columns=get_label).rename_axis([f"K = {class_count}", "ratio"])
        plots.show_table(block, 2, is_block_best)


show_means(published_means)


# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 10.1
def plot_gains(summary):
    """Draw `report.plot_study` with the book's symbols, and a dagger on the paper's methods."""
    names = [{"classes": "K", "imbalance": "ratio"}.get(n, n) for n in summary.index.names]
    figure = report.plot_study(summary.rename_axis(names))
    daggers = {plots.LABELS[loss]: get_label(loss) for loss in PAPER_WEIGHTINGS}
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    figure.axes[0].set_yticks(range(len(labels)), [daggers.get(text, text) for text in labels])
    label = f"{SCORE_NAMES[score]} accuracy minus LDR-KL's (points), with 95% intervals"
    figure.supxlabel(label, size="medium")


plot_gains(published_gains)
plots.show(
    "One panel for each setting, with each method's gain over LDR-KL on normalised logits. WLDR-KL "
    "effective is barely ahead of it at 5 classes, and further ahead at 10 and 20."
)

# %% [markdown]
# **Figure 10.1.** Our version of the paper's Figures 4-6, one in each row, under the published-baseline
# protocol. We draw paired differences from LDR-KL, since the accuracies themselves vary too much
# between settings to show them. The 95% intervals hold together within a panel, and each panel has
# its own scale.
#
# The comparison that the protocol fixed in advance is WLDR-KL effective minus LDR-KL, for each $K$. We
# average each replicate's difference over the ratios, and take the interval over replicates.


# %%
def get_replicate_scores(fits, metric):
    """One row for each replicate, one column for each (loss, K); averaged over the ratios."""
    scores = fits.groupby(["replicate", "loss", "classes"])[metric].mean().astype(float)
    return scores.unstack(["loss", "classes"]) * (1 if metric in ("mae", "mse") else 100)


leads = {}
for metric, metric_name in SCORE_NAMES.items():
    scores = get_replicate_scores(published, metric)
    lead = scores["wldr_effective"] - scores["ldr_kl"]
    leads[metric_name] = compute_intervals(lead, comparisons=len(classes))
leads = pd.concat(leads, names=["metric"])

# %% [markdown]
# **Table 10.5.** WLDR-KL effective minus LDR-KL under the published-baseline protocol, with 95%
# intervals that hold together within a row. Accuracies are in points; a negative MAE or MSE favours
# WLDR-KL.


# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 10.5
def show_intervals(intervals):
    """Display intervals indexed by (name, K), with three columns for each K."""
    columns = {
        f"K = {class_count}: {column}": block[column].droplevel("classes")
        for class_count, block in intervals.groupby("classes")
        for column in ("mean", "low", "high")
    }
    plots.show_table(pd.DataFrame(columns))


show_intervals(leads)

# %% [markdown]
# **Under this protocol the paper's main result reproduces.** WLDR-KL effective leads in top-1
# accuracy by 0.13 points with five classes, 0.46 with ten and 1.28 with twenty, and all three
# intervals exclude zero. With twenty classes its lead in top-3 accuracy is larger still, and its
# MAE and MSE are lower too. The authors call their gain moderate and say that it grows with $K$,
# and in top-1 accuracy so it does here. In top-3 accuracy the lead with ten classes is no larger than with five.
#
# The lead belongs to the effective weighting. For every $K$ the inverse weighting has a lower top-1
# accuracy than the effective one. And cross-entropy, which the paper does not run, is within a
# third of a point of the effective one.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    top1_lead = leads.loc["top-1"]
    assert_close(top1_lead["mean"], [0.13, 0.46, 1.28], "top-1 lead for each K", atol=0.005)
    assert top1_lead["low"].min() > 0, f"top-1 lead: {top1_lead}"
    top3_lead = leads.loc["top-3", "mean"]
    assert 0 < top3_lead.loc[10] <= top3_lead.loc[5], f"top-3 lead: {top3_lead}"
    largest = leads.xs(20, level="classes")
    assert largest.loc["top-3", "low"] > largest.loc["top-1", "high"], f"K = 20: {largest}"
    assert largest.loc[["MAE", "MSE"], "mean"].max() < 0, f"K = 20: {largest}"
    top1 = 100 * published_means.xs("top1", level="metric").groupby("classes").mean()
    assert (top1["wldr_inverse"] < top1["wldr_effective"]).all(), f"top-1 accuracy: {top1}"
    assert_close(top1["wldr_effective"], top1["ce"], "top-1 against cross-entropy", atol=1 / 3)

# %% [markdown]
# ## 10.4 The standard protocol
#
# Now tuning chooses between raw and normalised logits for both losses, and $\beta$ is 0.999.

# %%
standard_means, standard_gains = compute_means(standard), compute_gains(standard)

# %% [markdown]
# **Table 10.6.** The paper's Tables 1-3 under the standard protocol, laid out as Table 10.4. The seven
# baselines other than LDR-KL are the same methods as there, on all of this protocol's replicates.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 10.6
show_means(standard_means)

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 10.2
plot_gains(standard_gains)
plots.show(
    "One panel for each setting, with each method's gain over LDR-KL under the standard protocol. "
    "Both weightings of WLDR-KL are behind it in every panel."
)

# %% [markdown]
# **Figure 10.2.** The paper's Figures 4-6 under the standard protocol. Both weightings are behind
# LDR-KL in every setting, the better one by 0.4 to 1.2 points. With ten and twenty classes both are
# still ahead of MAE, RCE, AGCE and AUL.
#
# There is little for any loss to win here. Cross-entropy is within half a point of the Bayes-optimal
# top-1 accuracy with five classes, about one point with ten, and about three with twenty.
#
# The paper's claim is about all eight baselines, so we count its wins by one rule under both
# protocols. WLDR-KL is *clearly ahead* in a setting if one of its weightings beats every baseline, and
# *clearly behind* if each weighting is beaten by some baseline. "Beats" means that the paired interval
# excludes zero, after a Bonferroni correction for all the comparisons at once: 16 pairs in each of
# 15 settings.


# %%
def count_wins(fits, metric):
    """The numbers of settings in which WLDR-KL has the best mean, or is clearly ahead or behind."""
    sign = -1 if metric in ("mae", "mse") else 1
    scores = sign * fits.pivot(index="replicate", columns=["loss", *SETTING], values=metric)
    pairs = product(PAPER_WEIGHTINGS, PAPER_BASELINES)
    gains = {(w, b): scores[w] - scores[b] for w, b in pairs}
    gains = pd.concat(gains, axis=1, names=["weighting", "baseline"])
    intervals = compute_intervals(gains, comparisons=gains.shape[1])
    # Take each weighting against its strongest baseline, and then the better weighting.
    best = intervals.groupby([*SETTING, "weighting"]).min().groupby(SETTING).max()
    return {
        "best mean": (best["mean"] > 0).sum(),
        "clearly ahead": (best["low"] > 0).sum(),
        "clearly behind": (best["high"] < 0).sum(),
    }


wins = {
    (name, metric_name): count_wins(
        protocol_fits[protocol_fits["loss"].isin(PAPER_METHODS)], metric
    )
    for name, protocol_fits in protocols.items()
    for metric, metric_name in SCORE_NAMES.items()
}
wins = pd.DataFrame(wins).T.rename_axis(["protocol", "metric"])

# %% [markdown]
# **Table 10.7.** The number of settings in which WLDR-KL has the best mean of the paper's ten methods,
# and in which it is clearly ahead of the baselines or clearly behind.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 10.7
plots.show_table(wins.assign(**{"out of": len(settings)}))

# %% [markdown]
# Under the published-baseline protocol WLDR-KL has the best mean top-1, top-2 and top-3 accuracy in
# most settings, as the authors say. In top-1 accuracy it has the best mean in all 15, and is clearly
# ahead in 14. Under the standard
# protocol it is clearly behind in all 15.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    win_counts = wins.loc["published-baseline", "best mean"][["top-1", "top-2", "top-3"]]
    assert win_counts.min() >= 8, f"settings with the best mean: {win_counts}"
    assert_close(wins.loc["published-baseline", "top-1"], [15, 14, 0], "top-1 wins")
    assert_close(wins.loc["standard", "top-1"], [0, 0, 15], "top-1 wins, standard protocol")
    top1 = 100 * standard_means.xs("top1", level="metric")
    deficit = top1["ldr_kl"] - top1[list(PAPER_WEIGHTINGS)].max(axis=1)
    assert_close([deficit.min(), deficit.max()], [0.4, 1.2], "deficit of WLDR-KL", atol=0.05)
    bounded_best = top1[["mae", "rce", "agce", "aul"]].max(axis=1)
    advantage = (top1[list(PAPER_WEIGHTINGS)].min(axis=1) - bounded_best).loc[[10, 20]]
    assert advantage.min() > 0, f"lead over MAE, RCE, AGCE and AUL: {advantage}"
    headroom = (top1["bayes"] - top1["ce"]).groupby("classes").mean()
    assert_close(headroom, [0.25, 1, 3], "Bayes-optimal top-1 minus cross-entropy's", atol=0.25)

# %% [markdown] index_terms=["confounding", "ablation study"]
# ## 10.5 An ablation of the lead
#
# Under the published-baseline protocol, WLDR-KL differs from LDR-KL in its weights *and* in its
# logits. That is **confounding**: the comparison cannot say which difference earned the lead. An
# **ablation study** separates them, by making one change at a time. At $\lambda=1$ we go from the
# baseline to WLDR-KL in three steps: stop normalising; add the effective weights with $\beta=0.999$;
# lower $\beta$ to 0.99. What remains of the lead comes from tuning $\lambda$ for both losses. So the
# four parts add up to the lead, in every replicate.

# %%
scores = get_replicate_scores(unseen, score)
total = scores["wldr_effective_raw"] - scores["ldr_kl_normalized"]
parts = {
    "raw logits": scores["uniform_raw"] - scores["uniform_normalized"],
    "weights at β = 0.999": scores["effective_beta_0.999"] - scores["uniform_raw"],
    "β lowered to 0.99": scores["effective_beta_0.99"] - scores["effective_beta_0.999"],
}
parts["tuning of λ"] = total - sum(parts.values())
parts["total lead"] = total
net_weights = scores["effective_beta_0.99"] - scores["uniform_raw"]  # the second and third parts

differences = pd.concat(parts | {"weights at β = 0.99": net_weights}, axis=1, names=["part"])
ablation = compute_intervals(differences, comparisons=len(classes))

# %% [markdown]
# **Table 10.8.** The parts of the lead in the accuracy `score`, in points, with paired 95% intervals
# that hold together within a row. The first four rows add up to the fifth. The last row is the sum of
# the second and the third: the whole effect of the weights that the winning method uses.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 10.8
show_intervals(ablation)


# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 10.3
def compute_error_bar(values, comparisons=1):
    return compute_intervals(pd.DataFrame(values), comparisons).iloc[0][["low", "high"]].tolist()


figure, axes = plt.subplots(
    ncols=len(classes), sharex=True, sharey=True, squeeze=False, figsize=(8.6, 2.7)
)
for ax, class_count in zip(axes[0], sorted(classes)):
    values = differences.xs(class_count, axis=1, level="classes")[list(parts)].melt()
    sns.barplot(
        values,
        x="value",
        y="part",
        hue="part",
        palette=[plots.GREEN, plots.RED, plots.ORANGE, plots.SKY, plots.GRAY],
        errorbar=lambda values: compute_error_bar(values, len(classes)),
        err_kws={"linewidth": 1.2},
        ax=ax,
    )
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(title=f"K = {class_count}", xlabel=f"{SCORE_NAMES[score]} accuracy (points)", ylabel="")
plots.show(
    "Bars for the parts of the lead, for each number of classes. Raw logits give nearly all of "
    "it; the weights lose accuracy, and lowering beta recovers that loss."
)

# %% [markdown]
# **Figure 10.3.** The first five rows of Table 10.8.
#
# **Nearly all of the lead comes from the raw logits.** With no weights at all, dropping the
# normalisation gains within a fifth of a point of the whole lead, and it is this part that grows with
# $K$. The weights at $\beta=0.999$ then cost between half a point and a point and a half. Lowering
# $\beta$ to 0.99 gives that back, which leaves the weights within a fifth of a point of having no
# effect. Their best case is twenty classes, where the last row of Table 10.8 credits them with 0.09
# of the 1.28 points. That gain is small, but its interval excludes zero. Tuning moves the lead by
# less than a quarter of a point.
#
# An ablation depends on its order. This one measures the weights on raw logits, where the winning
# method uses them. Nor does it say *why* normalisation costs accuracy. By [Proposition 8.8](08_what_the_loss_learns.ipynb#cell-id=proposition-8-8) the
# normalised loss still predicts the most probable class at its population minimiser, so the cost in
# top-1 accuracy arises in fitting this network to 4,000 examples for 100 epochs. It may differ for
# another network.
#
# Why does $\beta=0.99$ do so little harm? The effective number $(1-\beta^{n_k})/(1-\beta)$ levels off
# once $n_k$ passes $1/(1-\beta)$, which is then 100 examples. So all the large classes get nearly the
# same weight, and they are the ones that decide top-1 accuracy.

# %%
class_sizes = [1000, 300, 100, 30, 10]
for beta in (0.999, 0.99):
    q = wldr.reference(class_sizes, "effective", beta=beta)
    weights = ", ".join(f"{weight:.2f}" for weight in q / q[0])
    print(f"beta = {beta}: classes of {class_sizes} examples have relative weights {weights}")

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    effects = ablation["mean"].unstack("part")
    assert_close(effects["raw logits"], effects["total lead"], "raw logits and lead", atol=0.2)
    assert effects["raw logits"].is_monotonic_increasing, f"effects: {effects}"
    assert_close(effects["weights at β = 0.999"], -1, "effect of the weights at 0.999", atol=0.5)
    assert_close(effects["weights at β = 0.99"], 0, "effect of the weights at 0.99", atol=0.2)
    assert_close(effects["tuning of λ"], 0, "effect of tuning", atol=0.25)
    weights_gain = ablation.loc["weights at β = 0.99", 20]
    assert_close(weights_gain["mean"], 0.09, "effect of the weights at K = 20", atol=0.005)
    assert weights_gain["low"] > 0, f"effect of the weights at K = 20: {weights_gain}"
    assert effects["weights at β = 0.99"].idxmax() == 20, f"effects: {effects}"

# %% [markdown] index_terms=["post-hoc correction"]
# ## 10.6 What the weights do
#
# ### 10.6.1 They move the decisions
#
# By [Corollary 8.2](08_what_the_loss_learns.ipynb#cell-id=corollary-8-2) the best raw logits carry an offset $-\lambda\log q$, and when $q$ favours the rare
# classes, that offset favours the common ones. If this is why strong weights cost accuracy, then a
# **post-hoc correction**, which changes the decision rule and not the network, should remove the cost.
# We test that on raw logits with the standard protocol's weights. Each network is scored twice: by
# its largest logit, and by the posterior that the link of [Theorem 8.4](08_what_the_loss_learns.ipynb#cell-id=theorem-8-4) recovers.

# %%
top1_scores = get_replicate_scores(standard, "top1").mean()
argmax_scores = get_replicate_scores(standard, "argmax_top1").mean()
corrections = {
    loss.removesuffix("_posterior"): pd.DataFrame(
        {
            "by largest logit": argmax_scores[loss],
            "by posterior": top1_scores[loss],
            "Cross-entropy": top1_scores["ce"],
        }
    )
    for loss in POSTERIOR_METHODS
}
corrections = pd.concat(corrections, names=["method", "K"])

# %% [markdown]
# **Table 10.9.** Top-1 accuracy in per cent of one network under two decision rules, averaged over the
# ratios, with the best of each row in bold. Here $\lambda$ was tuned for the second rule, so the first
# column differs from Table 10.6.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 10.9
is_best = corrections.eq(corrections.max(axis=1), axis=0)
plots.show_table(corrections.rename(index=get_label, level="method"), 2, is_best)

# %% [markdown]
# The correction recovers one to three points, and lands within a tenth of a point of cross-entropy.
# So on raw logits the weights made little difference to what the network learnt. They moved its
# decisions.
#
# That explanation covers raw logits only, and 21 of the 30 tuned cases in Table 10.6 are normalised.
# For those, [Proposition 8.8](08_what_the_loss_learns.ipynb#cell-id=proposition-8-8) proves the direction: the most heavily weighted class gains no recall at
# the population minimiser. How much accuracy they lose is something that we measured, not proved.
#
# ### 10.6.2 They do not help the rare classes
#
# Top-1 accuracy is the paper's metric, but the purpose of its weights is to recognise rare classes.
# So we turn to balanced accuracy, and add one method: WLDR-KL with the class *prior* as its reference,
# tuned for balanced accuracy. At $\lambda=1$ with no margin, that is the logit adjustment of Menon et
# al. (2021), as [Corollary 8.1](08_what_the_loss_learns.ipynb#cell-id=corollary-8-1) shows.

# %%
ranked = standard[standard["loss"].isin(STANDARD_METHODS)]
balanced = wldr.summarize_study(ranked, "balanced_accuracy", baseline="ce", by=SETTING)

# %% [markdown]
# **Table 10.10.** Gain in balanced accuracy over cross-entropy under the standard protocol, in points,
# with the best of each row in bold. The last column is the prior reference's gain in top-1 accuracy.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 10.10
balanced_gains = 100 * balanced["gain"].unstack("loss")
top1 = 100 * standard_means.xs("top1", level="metric")
prior_top1_gain = top1["wldr_prior"] - top1["ce"]
shown = balanced_gains[["ldr_kl", *PAPER_WEIGHTINGS, "wldr_prior"]]
table = shown.rename(columns=get_label).assign(**{"WLDR-KL prior, top-1": prior_top1_gain})
is_best = table.eq(shown.max(axis=1), axis=0)
plots.show_table(table.rename(index="{:g}".format).rename_axis(["K", "ratio"]), 1, is_best)

# %% [markdown]
# The paper's weightings lose balanced accuracy *as well as* top-1 accuracy, in every setting, so they
# are not trading one for the other. The prior reference does trade. It has the best balanced accuracy
# of the twelve methods in every setting, and its gain over cross-entropy runs from 2.1 points to 20.9,
# growing with the ratio and shrinking with $K$. It pays 2.6 to 16.0 points of top-1 accuracy. Each
# averages about nine, but that average describes few of the settings.
#
# Each ratio has its own data sets, and each test set has the class prior of its training set. So
# these rows compare different problems; none of them tests a model under label shift.


# %% jupyter={"source_hidden": true} tags=["folded", "readme"]
# Plot Figure 10.4
def draw_labeled_lines(ax, data, x, y, labels):
    """Draw each loss's mean with a 95% band, and write its label beside the end of its line."""
    ends = {}
    for loss in labels:
        style = plots.look(loss) | {"label": None, "markeredgecolor": plots.COLORS[loss]}
        rows = data[data["loss"] == loss]
        sns.lineplot(rows, x=x, y=y, errorbar=compute_error_bar, ax=ax, **style)
        ends[loss] = rows.groupby(x)[y].mean().iloc[-1]
    ticks = np.unique(data[x])
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.minorticks_off()
    bottom, top = ax.get_ylim()
    height = -np.inf
    for loss in sorted(ends, key=ends.get):
        height = max((ends[loss] - bottom) / (top - bottom), height + 0.115)  # avoid overlaps
        color = plots.COLORS[loss]
        ax.annotate(
            labels[loss],
            (ticks[-1], ends[loss]),
            (1.05, height),
            textcoords="axes fraction",
            va="center",
            color=color,
            size=8.5,
            arrowprops={"arrowstyle": "-", "color": color, "linewidth": 0.5, "relpos": (0, 0.5)},
        )


figure, (left, right) = plt.subplots(1, 2, figsize=(9.6, 3.8))
weighted_labels = {
    "wldr_effective_raw": "WLDR-KL effective †\n(β = 0.99)",
    "wldr_inverse_raw": "WLDR-KL inverse †",
}
scores = get_replicate_scores(unseen, "top1")
gains = scores.sub(scores["ldr_kl_normalized"], level="classes").melt(value_name="gain")
left.axhline(0, color=plots.GRAY, linewidth=0.8)
labels = {"ldr_kl": "LDR-KL on raw logits\n(no class weights)"} | weighted_labels
draw_labeled_lines(left, gains, "classes", "gain", labels)
left.set(
    title="Raw logits give nearly all of the lead" if at_defaults else "",
    xlabel="number of classes",
    ylabel="top-1 gain over LDR-KL on\nnormalised logits (points)",
)

recalls = 100 * unseen.groupby(["loss", "imbalance", "replicate"])["recall_rarest"].mean()
labels = {"wldr_prior": "WLDR-KL prior\n(logit adjustment)", "ce": "Cross-entropy"}
draw_labeled_lines(
    right, recalls.reset_index(), "imbalance", "recall_rarest", weighted_labels | labels
)
right.set(
    title="The paper's weights (†) miss the rarest class" if at_defaults else "",
    xlabel="imbalance ratio",
    ylabel="recall of the rarest class (%)",
)
plots.show(
    "Left: WLDR-KL effective and unweighted LDR-KL on raw logits gain alike over LDR-KL on "
    "normalised logits, and more with more classes. Right: as the imbalance grows, recall of the "
    "rarest class falls to zero under the paper's weights, and stays near half under the prior."
)

# %% [markdown]
# **Figure 10.4.** The chapter in one picture, on the replicates of the published-baseline protocol,
# with pointwise 95% bands. All the methods drawn are tuned, and use raw logits. Left, averaged over the
# ratios: the paper's result, beside the same loss without weights. Right, averaged over $K$: even the
# mild weights that win on the left find less of the rarest class than cross-entropy does, and almost
# none of it at ratio 100. The prior reference finds about half of it at every ratio.
#
# Tuning is a confounder on the right, since $\lambda=10$ can lower recall without any weights. The
# methods of the ablation hold $\lambda$ at 1, and there too the mild weights lower it at every ratio.

# %%
recall = 100 * unseen.pivot_table("recall_rarest", "imbalance", "loss")
fixed_recall = recall[["uniform_raw", "effective_beta_0.99", "effective_beta_0.999"]]

# %% [markdown]
# **Table 10.11.** Recall of the rarest class in per cent, on raw logits at $\lambda=1$, averaged over
# $K$, with the best of each row in bold.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 10.11
table = fixed_recall.rename(index="{:g}".format, columns=get_label).rename_axis("ratio")
plots.show_table(table, 1, table.eq(table.max(axis=1), axis=0))

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    recovered = corrections["by posterior"] - corrections["by largest logit"]
    assert_close(recovered, 2, "top-1 accuracy that the correction recovers", atol=1)
    assert_close(corrections["by posterior"], corrections["Cross-entropy"], "top-1", atol=0.1)
    upper_limits = balanced["gain_high"].unstack("loss")[list(PAPER_WEIGHTINGS)]
    assert upper_limits.max(axis=None) < 0, f"gain in balanced accuracy: {upper_limits}"
    weighted_top1 = top1[list(PAPER_WEIGHTINGS)].max(axis=1)
    assert (weighted_top1 < top1["ce"]).all(), f"top-1 gain: {weighted_top1 - top1['ce']}"
    leaders = set(balanced_gains.idxmax(axis=1))
    assert leaders == {"wldr_prior"}, f"best balanced accuracy: {leaders}"
    prior_gain = balanced_gains["wldr_prior"]
    extremes = [*prior_gain.agg(["min", "max"]), *prior_top1_gain.agg(["max", "min"])]
    assert_close(extremes, [2.1, 20.9, -2.6, -16], "range of the prior's gains", atol=0.05)
    assert_close([prior_gain.mean(), -prior_top1_gain.mean()], 9, "mean gain and cost", atol=0.5)
    grid = prior_gain.unstack().to_numpy()
    assert np.diff(grid, axis=1).min() > 0 > np.diff(grid, axis=0).max(), f"gains: {grid}"
    top1_means = scores.mean()
    assert_close(top1_means["wldr_effective_raw"], top1_means["ldr_kl"], "top-1", atol=0.3)
    assert set(fixed_recall.idxmax(axis=1)) == {"uniform_raw"}, f"recalls: {fixed_recall}"
    weighted_recall = recall[list(weighted_labels)].max(axis=1)
    assert (weighted_recall < recall["ce"]).all(), f"recalls: {weighted_recall}, {recall['ce']}"
    assert weighted_recall.loc[100] < 1, f"recall of the rarest class: {weighted_recall}"
    assert_close(recall["wldr_prior"], 50, "recall of the rarest class under the prior", atol=8)
    raw_flags = tuned.loc[tuned["loss"] == "wldr_prior", "params"].str.contains("false")
    assert raw_flags.all(), f"wldr_prior normalises its logits in {(~raw_flags).sum()} settings"

# %% [markdown] index_terms=["vectorised training"]
# ## 10.7 Vectorised training
#
# The paper's study is 15 settings times 1,000 replicates, for every method. One of these networks has
# under 3,000 weights, so a step on 64 examples spends far longer in Python than in arithmetic.
# **Vectorised training** gives every weight a leading *model* axis, and steps a whole *stack* of
# models together. Does that change what each one learns?
#
# > **Proposition 10.2 (a stack trains as its members would).** Let model $m$ have weights
# > $\theta_m$ and batch loss $L_m(\theta_m)$. Adam applied to $\sum_mL_m(\theta_m)$ moves each
# > $\theta_m$ exactly as Adam applied to $L_m$ alone.
#
# *Proof.* Only one term of the sum depends on $\theta_m$, so the gradient in $\theta_m$ is
# $\nabla L_m$. Adam updates each coordinate from that coordinate's own past gradients and the number
# of steps. By induction on the steps, the two runs agree. $\blacksquare$
#
# We take the sum over models, because the mean would scale every gradient, which Adam ignores only
# up to its $\epsilon$ (Exercise 10.2). Nothing else may mix the models: clipping the gradient's
# overall norm would. Here is a stack of three, laid out as (model, class, example). That is also the
# layout that PyTorch's `cross_entropy` reads.

# %%
splits = [study.load_splits(classes=5, imbalance=20, replicate=index)[0] for index in range(3)]
subsets = [split.get_subset("train") for split in splits]
features, targets = [x[:200] for x, _ in subsets], [y[:200] for _, y in subsets]
x, y = torch.tensor(np.stack(features)).double().mT, torch.tensor(np.stack(targets))
q = wldr.reference(np.stack([split.count_classes() for split in splits]), "inverse")

w1, b1, w2, b2 = stack = list(SimpleNet(5, 5, seeds=range(3)).double().parameters())
optimizer = torch.optim.Adam(stack, lr=1e-3)
for _ in range(40):
    hidden = torch.baddbmm(b1[..., None], w1.mT, x).relu()  # (model, unit, example)
    logits = torch.baddbmm(b2[..., None], w2, hidden)  # (model, class, example)
    optimizer.zero_grad()
    wldr.wldr_kl(logits, y, q, reduction="none").mean(1).sum().backward()
    optimizer.step()

# %% tags=["check"]
# Check of Proposition 10.2: one member trained alone in torch.nn, against this stack and the package's
network = SimpleNet(5, 5, seeds=range(3)).double()
single = torch.nn.Sequential(torch.nn.Linear(5, 64), torch.nn.ReLU(), torch.nn.Linear(64, 5))
initial_weights = network.w1[2].T, network.b1[2], network.w2[2], network.b2[2]
single.double().load_state_dict(dict(zip(single.state_dict(), initial_weights)))

optimizer = torch.optim.Adam(single.parameters(), lr=1e-3)
for _ in range(40):
    optimizer.zero_grad()
    wldr.wldr_kl(single(x[2].T), y[2], q[2]).backward()
    optimizer.step()

dataset = StackedDataset.from_arrays(features, targets, seeds=range(3), dtype=torch.float64)
state = TrainingState(network, [wldr.WLDRKLLoss(q)])
train([state], dataset, TrainingConfig(epochs=40, batch_size=200))

for name, weights in {"this stack": w1, "the package's stack": network.w1}.items():
    error = (weights[2].T - single[0].weight).abs().max()
    print(f"largest difference of {name} from the single model: {error:.10f}")
    assert error < 1e-10, f"the weights of {name} differ from the single model's by {error:.1e}"

# %% [markdown]
# The package's trainer adds three things. Each model has its own examples and its own shuffle, with
# short batches padded by examples of weight zero. All methods share each gathered batch. And on a CPU
# the two layers run in a compiled loop over the models.
# [The performance page](../docs/performance.md) has the timings.

# %% [markdown] index_terms=["data leakage"]
# ## 10.8 Rerunning and extending the study
#
# ### 10.8.1 Checking the stored fits
#
# A replicate's data, initial weights and batches depend only on its setting and its number, so any fit
# can be repeated alone. First we rule out **data leakage**, the use of test examples in training: the
# inputs must be standardised by the training examples alone. Then we refit one method of each protocol,
# in the stored setting nearest to the first of `classes` and `imbalances`.

# %% tags=["check"]
# Check of the preprocessing: the features have mean 0 on the training examples, not on all examples
for split in splits:
    training_mean = abs(split.get_subset("train")[0].mean(axis=0)).max()
    overall_mean = abs(split.features.mean(axis=0)).max()
    print(f"largest mean: {training_mean:.4f} on training examples, {overall_mean:.4f} on all")
    assert training_mean < 1e-4 < overall_mean, f"means: {training_mean}, {overall_mean}"

# %%
live_setting = find_nearest_setting(*settings[0])


def run_live(losses):
    with tempfile.TemporaryDirectory() as output_directory:  # name a directory to keep the fits
        return wldr.run_study(
            "simulation",
            output_directory,
            losses=losses,
            classes=[live_setting[0]],
            imbalances=[live_setting[1]],
            replicates=replicate_count,
            jobs=1,
            progress=False,
        )


refits = pd.concat([run_live(["wldr_inverse"]), train_setting(live_setting, ["ldr_kl_normalized"])])

# %% tags=["check", "nbval-ignore-output"]
# Check of the stored results: the same fits, trained again in a different stack
pairs = refits.merge(stored, on=study.keys, suffixes=("", "_stored"))
for loss, rows in pairs.groupby("loss"):
    live_mean, stored_mean = rows[["top1", "top1_stored"]].mean()
    print(f"{plots.LABELS[loss]}: top-1 accuracy {live_mean:.2%} now, {stored_mean:.2%} stored")
assert_close(len(pairs), 2 * replicate_count, "number of refits that are stored")
for column, tolerance in {"bayes_top1": 1e-6, "top1": 0.01, "brier": 0.003}.items():
    assert_close(pairs[column], pairs[f"{column}_stored"], f"{column} of refits", atol=tolerance)

# %% [markdown]
# The scores agree. We allow each fit a point of top-1 accuracy, because float32 rounding differs between
# processors and stack sizes, and 6,300 steps can grow that into a few changed predictions.
#
# ### 10.8.2 Adding your own loss
#
# A loss of yours needs a *factory*: a function from the class counts to a PyTorch criterion. Only your
# loss is trained. `add_book_fits` adds the standard protocol's stored fits on the same replicates,
# and the functions of Section 10.3 do the rest. Here is cross-entropy with each example weighted by
# $1/\sqrt{n_y}$. [Evaluating your own loss](../docs/your-loss.md) covers tuning it, and running all the
# settings.


# %%
def make_weighted_cross_entropy(class_counts):
    return torch.nn.CrossEntropyLoss(weight=class_counts.rsqrt())


if train_own_loss:
    own_fits = add_book_fits(run_live({"My loss": make_weighted_cross_entropy}))
    own_methods = [*PAPER_METHODS, "My loss"]
    show_means(compute_means(own_fits), own_methods)
    plot_gains(compute_gains(own_fits, own_methods))
    plots.show("Each method's gain over LDR-KL in one setting, with your loss highlighted.")

# %% [markdown]
# With `train_own_loss = True`, this shows one setting of Table 10.6 and one panel of Figure 10.2, with
# your loss added. A few replicates give wide intervals, so raise `replicate_count` before you
# conclude anything.

# %% [markdown]
# ## Summary
#
# - The paper's main result reproduces against LDR-KL as its public code computes it, with normalised
#   logits. WLDR-KL effective is best in most settings, and leads by over a point with twenty classes.
# - Nearly all of that lead comes from not normalising the logits. The weights add at most about a tenth
#   of a point of top-1 accuracy at $\beta=0.99$, and cost accuracy at $\beta=0.999$. Under the
#   standard protocol WLDR-KL is behind in all 15 settings.
# - We found the first protocol by searching, and we do not know what the authors ran.
# - The paper's weights lower the recall of the rarest class. The prior reference, which is Menon et
#   al.'s logit adjustment, gains 2 to 21 points of balanced accuracy, and pays in top-1 accuracy.
# - Pairing cancels the differences between data sets, naming a winner needs a correction for multiple
#   comparisons, and naming a cause needs an ablation.
# - A stack of models trains exactly as its members would alone.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 10.1 (the efficiency of pairing).** Two methods have the arrays of scores `a` and `b` on the
# same replicates. Write `compute_pairing_efficiency(a, b)`: the factor by which a study that gave each
# method its own data sets would need more replicates, to estimate the difference as precisely.


# %% tags=["starter"]
def compute_pairing_efficiency(a, b):
    raise NotImplementedError


# %% tags=["answer"]
def test_compute_pairing_efficiency(function):
    a = np.array([1.0, 2, 3, 4])
    for b, expected in [([1.0, 3, 2, 4], 5), ([4.0, 3, 2, 1], 0.5), ([12.0, 14, 16, 18], 5)]:
        assert_close(function(a, np.array(b)), expected, f"efficiency for a = {a}, b = {b}")


check_exercise(test_compute_pairing_efficiency, compute_pairing_efficiency)

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# With separate data sets the covariance in Proposition 10.1 is zero. Both variances fall as $1/N$,
# so the factor is their ratio. For cross-entropy and WLDR-KL inverse, with five classes at ratio 5,
# it is about 14.
#
# </details>


# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise 10.1
def compute_pairing_efficiency_solution(a, b):
    return (np.var(a) + np.var(b)) / np.var(a - b)


check_exercise(test_compute_pairing_efficiency, compute_pairing_efficiency_solution)
example = standard_store.query("classes == 5 and imbalance == 5")
example = example.pivot(index="replicate", columns="loss", values="top1")
efficiency = compute_pairing_efficiency_solution(example["ce"], example["wldr_inverse"])
print(f"efficiency of pairing: {efficiency:.1f}")
assert_close(efficiency, 14, "efficiency of pairing", atol=0.5)

# %% [markdown] tags=["exercise"]
# **Exercise 10.2 (two methods or one?).** RCE is MAE times a constant. Show that Adam with
# $\epsilon=0$ trains them identically. Would plain gradient descent? Compare their columns in
# Table 10.6.

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# Multiplying the loss by $a>0$ multiplies every gradient, and so Adam's running mean $m$, by $a$, and
# its running square $v$ by $a^2$. The step is proportional to $m/\sqrt v$, which does not change. By
# induction the weights agree at every step. Gradient descent would take steps $a$ times as long. In
# the tables the two differ only through $\epsilon=10^{-8}$ and rounding, so the paper's eight
# baselines are in effect seven.
#
# </details>

# %% [markdown] tags=["exercise"]
# **Exercise 10.3 (MAE of what?).** Three classes have the prior 0.7, 0.2 and 0.1, and a classifier
# always predicts the commonest. Find its MAE on class indices when the classes are numbered in that
# order, and when the commonest is put in the middle. What would MAE on one-hot vectors be?

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# In order of size it is $0.2\cdot1+0.1\cdot2=0.4$; with the commonest in the middle it is
# $0.2+0.1=0.3$. The classifier is the same, so MAE on indices means little for classes that have no
# order. On one-hot vectors, summed over classes, every mistake costs 2, which gives
# $2(1-\text{top-1})=0.6$ and says nothing new.
#
# </details>

# %% [markdown] tags=["exercise"]
# **Exercise 10.4 (a small study's winner).** Write `compute_win_rate(scores, method, size)`. The data
# frame `scores` has one row for each replicate and one column for each method. Cut it into consecutive
# studies of `size` replicates, and return the fraction in which `method` has the highest mean, ties
# included. Under the standard protocol, could a study of one data set for each setting have found
# WLDR-KL effective to be the best?


# %% tags=["starter"]
def compute_win_rate(scores, method, size):
    raise NotImplementedError


# %% tags=["answer"]
def test_compute_win_rate(function):
    scores = pd.DataFrame({"a": [3.0, 0, 2, 2, 1, 5], "b": [1.0, 4, 1, 1, 1, 0]})
    for method, size, expected in [
        ("a", 1, 5 / 6),
        ("b", 1, 1 / 3),
        ("a", 2, 2 / 3),
        ("b", 3, 0.5),
    ]:
        assert_close(function(scores, method, size), expected, f"win rate of {method}, size {size}")


check_exercise(test_compute_win_rate, compute_win_rate)

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# In a few settings, but hardly in most. On single data sets the effective weighting sometimes leads
# the paper's ten methods, and with ten replicates in a study it does so less often. The paper speaks
# both of 1,000 data sets and of 15; we read the 15 as settings.
#
# </details>


# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise 10.4
def compute_win_rate_solution(scores, method, size):
    means = scores.groupby(np.arange(len(scores)) // size).mean()
    return (means[method] == means.max(axis=1)).mean()


check_exercise(test_compute_win_rate, compute_win_rate_solution)
example = standard_store.pivot(index=[*SETTING, "replicate"], columns="loss", values="top1")
rates = [compute_win_rate_solution(example[PAPER_METHODS], "wldr_effective", n) for n in (1, 10)]
print(f"WLDR-KL effective wins {rates[0]:.1%} of studies of size 1, and {rates[1]:.1%} of size 10")
assert 0.2 > rates[0] > rates[1], f"win rates at sizes 1 and 10: {rates}"

# %% [markdown]
# ## Sources
#
# - Li, J. and Lin, G. (2025). Optimization of re-weighted loss function for imbalanced classification under DRO framework. *Application Research of Computers*. Its section 4.2 describes this study.
# - Zhu, D., Ying, Y. and Yang, T. (2023). Label distributionally robust losses for multi-class classification: consistency, robustness and adaptivity. *International Conference on Machine Learning*. LDR-KL, and the file `loss.py` of their repository Optimization-AI/ICML2023_LDR.
# - Menon, A. K., Jayasumana, S., Rawat, A. S., Jain, H., Veit, A. and Kumar, S. (2021). Long-tail learning via logit adjustment. *International Conference on Learning Representations*. The method that the prior reference extends.
# - Kingma, D. P. and Ba, J. (2015). Adam: a method for stochastic optimization. *International Conference on Learning Representations*. The optimiser.

# %% [markdown] tags=["navigation"]
# Previous: [09 The simulator](09_simulator.ipynb) · [Contents](SUMMARY.md) · Next: [11 Real data](11_real_data.ipynb)
