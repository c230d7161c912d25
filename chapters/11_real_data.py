# %% [markdown]
# # 11 Real data
#
# Of 10,000 runs of a milling machine, 348 end in one of five kinds of failure. Li and Lin report
# that WLDR-KL is the most accurate loss on this data set, at 96.6767%. Is that a good score, and
# does the loss find the failures?
#
# In [chapter 10](10_simulation_study.ipynb) we knew the posterior and could draw fresh data at
# will. Here there are four fixed data sets, with missing values, duplicates and columns that give
# the answer away. By the end of this chapter you will be able to
#
# - preprocess such a data set without leakage;
# - put a confidence interval on scores from splits that share examples;
# - read the paper's comparison, and say what our version of it can and cannot decide.
#
# The data sets, the steps of the protocol and the outline of the network are **stated** in the
# paper. The loss is **rebuilt**. Sizes, thresholds and grids are **ours**, and so is every score
# below except that 96.6767%: our copy of the paper has no tables. The chapter runs offline. It
# reads the stored results of `wldr reproduce real`, and reruns the protocol live on a small data
# set that ships with the book.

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
from scipy import stats

import wldr
from wldr import paths, plots
from wldr.checks import assert_close, check_exercise
from wldr.data import make_preprocessor, split_stratified
from wldr.evaluation import compute_intervals, compute_paired_intervals, pivot_by_replicate
from wldr.networks import ResNet, SimpleNet
from wldr.studies import (
    PAPER_WEIGHTINGS,
    PUBLISHED_BASELINE_METHODS,
    STANDARD_METHODS,
    RealStudy,
    get_overlap,
    load_results,
)

plots.use_style()
torch.set_num_threads(1)
SCORE_NAMES = {"top1": "top-1", "top2": "top-2", "top3": "top-3", "macro_precision": "precision"}
SCORE_NAMES |= {"macro_recall": "recall", "macro_f1": "F1"}
LABELS = plots.LABELS | {name: f"{plots.LABELS[name]} †" for name in PAPER_WEIGHTINGS}

# %% [markdown]
# **What to try.** With `live_loss = "mae"`, Table 11.4 retrains another method. With
# `split_count = 50`, the usual interval of Section 11.5 gets worse and not better. With
# `confusion_losses = ["mae", "ldr_kl", "boosting"]`, Figure 11.5 shows a loss that never predicts
# a rare class. The stored study does not depend on these parameters, and the text quotes the
# default values.

# %% tags=["parameters"]
live_loss = "wldr_inverse"  # retrained in Section 11.4: a name in STANDARD_METHODS
split_count = 10  # splits of each simulated data set in Section 11.5: an integer, 3 to 50
# The columns of Figure 11.5: 1 to 4 of STANDARD_METHODS, "boosting" and "majority".
confusion_losses = ["ce", "wldr_inverse", "wldr_prior"]
seed = 0  # seed of the demonstrations in Sections 11.2 and 11.5: an integer, 0 or more

# %% jupyter={"source_hidden": true} tags=["folded"]
# Validate the parameters
METHODS = [*STANDARD_METHODS, "boosting", "majority"]
if live_loss not in STANDARD_METHODS:
    raise ValueError(f"live_loss must be one of {STANDARD_METHODS}, got {live_loss!r}")
if type(split_count) is not int or not 3 <= split_count <= 50:
    raise ValueError(f"split_count must be an integer from 3 to 50, got {split_count}")
if not 1 <= len(confusion_losses) <= 4 or not set(confusion_losses) <= set(METHODS):
    raise ValueError(f"confusion_losses must list 1 to 4 of {METHODS}, got {confusion_losses}")
if type(seed) is not int or seed < 0:
    raise ValueError(f"seed must be an integer, 0 or more, got {seed}")
at_defaults = (live_loss, split_count, confusion_losses, seed) == (
    "wldr_inverse", 10, ["ce", "wldr_inverse", "wldr_prior"], 0,
)  # fmt: skip

# %% [markdown]
# ## 11.1 Four data sets
#
# We use the Kaggle versions of the four sets, as the paper appears to, with all their examples.
# `wldr.load_dataset` fetches them; [the data page](../data/README.md) has sources and licences. The
# study stores a few statistics of each file, so that we can describe them offline.

# %%
DATASETS = ["crop", "maintenance", "heart", "diabetes"]
SMALL, LARGE = ["maintenance", "heart"], ["crop", "diabetes"]
fact_rows = load_results("real", beside="facts").set_index(["dataset", "fact"])
facts = fact_rows["value"]
classes = {name: fact_rows.loc[name].filter(like="class ", axis=0) for name in DATASETS}
class_counts = {name: classes[name]["value"].astype(int).to_numpy() for name in DATASETS}

# %% [markdown]
# **Table 11.1.** The data sets, as counted from the files (the paper's Table 4).

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.1
columns = ["rows", "continuous", "categorical", "missing values", "duplicate rows"]
description = facts.unstack().loc[DATASETS, columns].astype(int)
description = description.rename(columns={"rows": "examples", "duplicate rows": "duplicates"})
for column, function in {"classes": len, "largest class": max, "smallest class": min}.items():
    description[column] = [function(class_counts[name]) for name in DATASETS]
description["imbalance ratio"] = description["largest class"] / description["smallest class"]
plots.show_table(description.rename_axis("data set"), 1)

# %% [markdown]
# The paper states that only heart has missing values, which is true of these files, and that no
# set has duplicates, which is true only of maintenance. We keep the duplicates, as it keeps every
# example, so a test example may have a copy in the training set. Our counts of columns differ a little from
# the paper's: we drop some, and class one more of diabetes's as continuous. The names of the sets also hide
# a good deal.
#
# *Crop* comes from a 2020 data-science contest. Its labels read as degrees of damage, but in the
# contest they were outcomes: alive, damaged by pesticide, damaged by something else. The contest's
# file had missing values in one column, which were filled before this version was published. The
# order of the file predicts the label: a damaged crop follows a damaged one 59% of the time, and
# follows any other 8% of the time. So we drop the `ID` column.
#
# *Maintenance* is synthetic (Matzka, 2020). Most failures follow from rules on the features, but
# the rarest kind is random. A column named `Target` says whether the run failed, and agrees with
# the label in all but 27 examples. It is a second label, so we drop it.
#
# *Diabetes* is a telephone survey, with the classes no diabetes, prediabetes and diabetes. Most
# answers are yes or no, so different people often give the same ones: 9% of the examples repeat an
# earlier one.
#
# *Heart* pools four hospitals, and grades disease from 0 (none) to 4. About two examples in three
# have a missing value. A cholesterol or blood pressure of 0 is impossible, and we read it as missing.
# That departs from the paper, which keeps all outliers.

# %% [markdown]
# **Table 11.2.** Patients in the heart set, by hospital and grade.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.2
grades = fact_rows.loc["heart"].filter(like="grade ", axis=0)
grades = grades.assign(grade=grades.index.str[:7]).pivot(index="text", columns="grade")["value"]
plots.show_table(grades.astype(int).rename_axis("hospital"))

# %% [markdown]
# The Hungarian records say only whether a patient was ill, so their "grade 1" stands for every
# grade. This is real label noise, and it drains the rare classes. Nearly every Swiss patient is
# ill. The hospital therefore predicts the label without saying anything about hearts, and we drop
# that column, `dataset`. The paper's count of nine categorical columns suggests that it was kept,
# so we run heart both ways.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    failure_count = class_counts["maintenance"].sum() - class_counts["maintenance"].max()
    assert_close(failure_count, 348, "failures in maintenance")
    assert_close(description["duplicates"] > 0, [1, 0, 1, 1], "sets with duplicates")
    assert_close(description["missing values"] > 0, [0, 0, 1, 0], "sets with missing values")
    fractions = [
        *facts["crop"][["damaged after a damaged row", "damaged after another row"]],
        facts["diabetes", "duplicate rows"] / facts["diabetes", "rows"],
    ]
    assert_close(fractions, [0.59, 0.08, 0.09], "crop's order, diabetes's duplicates", atol=0.005)
    incomplete_fraction = facts["heart", "incomplete rows"] / facts["heart", "rows"]
    assert_close(incomplete_fraction, 2 / 3, "incomplete examples in heart", atol=0.03)
    assert_close(facts["maintenance", "Target contradicts the label"], 27, "errors of Target")
    assert_close(grades.loc["Hungary"], [187, 106, 0, 0, 0], "grades in Hungary")

# %% [markdown] index_terms=["data leakage", "iterative imputation", "correlation filter", "one-hot encoding"]
# ## 11.2 Preprocessing without leakage
#
# **Data leakage** is any route by which a test example, or a label, reaches the model in a way that
# it could not in use. The paper's preprocessing has three steps (**stated**), and we add a fourth.
#
# 1. **Iterative imputation.** Fill each missing value with its column's mean. Then take the
#    incomplete columns in turn, fit a Bayesian ridge regression of each on the others, and refill
#    it from that. We do up to ten rounds, and round a category to the nearest level.
# 2. **Correlation filter.** Drop a column that correlates strongly with an earlier one. The paper
#    gives no threshold. At ours, 0.9, *the filter drops nothing from any of the four sets*: the two
#    strongest correlations, both in maintenance, are 0.88. So our study in effect omits this step, and departs from the paper.
#    Section 11.9 lowers the threshold until it acts, and leaves out our fourth step.
# 3. **One-hot encoding.** Replace a categorical column by one indicator for each level; two levels
#    need only one.
# 4. Standardisation. Scale each continuous column to mean 0 and variance 1.
#
# Each step learns from data, so each must learn from the training set alone. To see why, we delete
# some values from the Cleveland data, a part of the heart set that ships with the book, and then
# corrupt one test example. No other example should change.

# %%
X, y = wldr.load_dataset("cleveland")
rng = np.random.default_rng(seed)
train, test = split_stratified(y, seed=seed)
incomplete = X.assign(thalach=X["thalach"].mask(rng.random(len(X)) < 0.3))
corrupted = incomplete.copy()
corrupted.loc[test[0], "age"] = 10**9


def measure_leakage(fit_indices):
    """Return the largest change in the features of any example but the corrupted one."""
    before, after = (
        make_preprocessor(table).fit(table.iloc[fit_indices]).transform(table)
        for table in (incomplete, corrupted)
    )
    return np.delete(np.abs(after - before), test[0], axis=0).max()


leakage = {
    "the training set": measure_leakage(train),
    "all examples": measure_leakage(range(len(X))),
}
for name, change in leakage.items():
    print(f"fitted on {name}: another example changes by {change:.1f} standard deviations")

# %% [markdown]
# Fitted on all examples, the preprocessing lets one test patient move the others' features by
# several standard deviations. Fitted on the training set, it moves nothing.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
assert_close(leakage["the training set"], 0, "change when fitted on the training set", atol=0)
if at_defaults:
    assert leakage["all examples"] > 2, f"expected a change above 2, got {leakage}"
    correlations = fact_rows[fact_rows.index.get_level_values("fact").str.startswith("correlation")]
    strongest = correlations.nlargest(2, "value").loc["maintenance"]
    assert_close(strongest["value"], [0.88, 0.88], "the two strongest correlations", atol=0.005)

# %% [markdown] index_terms=["residual block", "channel attention", "batch normalisation"]
# ## 11.3 The residual network
#
# The paper's network (**stated**) has a linear layer, convolutions that are each followed by batch
# normalisation, residual blocks with channel attention, and a linear layer to the $K$ logits.
# **Batch normalisation** (Ioffe and Szegedy, 2015) standardises each channel over the batch. A
# table's columns have no neighbours to convolve over, so the first layer must make some: it maps an
# example to $C$ channels of $L$ positions. A **residual block** (He et al., 2016) then maps this
# array $h$ to
#
# $$
# \operatorname{relu}\bigl(h+a\odot g\bigr),\qquad
# a=\operatorname{sigmoid}\bigl(W_2\operatorname{relu}(W_1\bar g+b_1)+b_2\bigr). \tag{11.1}
# $$
#
# Here $g$ is $h$ after two convolutions, and $\bar g$ holds the mean of each of its channels. The
# **channel attention** $a$ gives each channel a weight between 0 and 1, which differs from example
# to example. The paper does not say which attention it uses; ours is the squeeze-and-excitation
# block of Hu, Shen and Sun (2018).


# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 11.1
def draw_boxes(ax, height, steps, width):
    """Draw boxes joined by arrows, and return their centres."""
    centers = np.linspace(width / 2, 10 - width / 2, len(steps))
    for x, (text, color) in zip(centers, steps):
        ax.bar(x, 0.9, width, height - 0.45, color=color, alpha=0.25, edgecolor="k")
        ax.text(x, height, text, ha="center", va="center", fontsize=8.5)
    for left, right in zip(centers[:-1] + width / 2, centers[1:] - width / 2):
        ax.annotate("", (right, height), (left, height), arrowprops={"arrowstyle": "->"})
    return centers


fig, ax = plt.subplots(figsize=(7.6, 3.3))
convolution = ("convolution,\nbatch norm,\nReLU", plots.BLUE)
layers = [("features", "w"), ("linear,\nto $C$ × $L$", plots.GRAY), convolution]
layers += [("residual\nblocks", plots.ORANGE), ("linear,\nto $K$ logits", plots.GRAY)]
draw_boxes(ax, 3.0, layers, 1.4)
block = [("$h$", "w"), convolution, ("convolution,\nbatch norm:\n$g$", plots.BLUE)]
block += [("channel means,\ntwo layers:\n$a$", plots.GREEN), ("$a \\odot g$", plots.GREEN)]
centers = draw_boxes(ax, 1.1, [*block, ("add $h$,\nReLU", plots.GRAY)], 1.4)
for start, end, height, fraction in ((0, 5, 0.65, 0.045), (2, 4, 1.55, -0.1)):
    style = {"arrowstyle": "->", "connectionstyle": f"bar,fraction={fraction}"}
    ax.annotate("", (centers[end], height), (centers[start], height), arrowprops=style)
ax.text(0, 3.6, "The network", weight="bold")
ax.text(0, 1.75, "One residual block", weight="bold")
ax.set(xlim=(-0.05, 10.05), ylim=(0, 3.9))
ax.axis("off")
plots.show("A block diagram of the residual network, and below it the inside of one block.")

# %% [markdown] index_terms=["skip connection", "overfitting"]
# **Figure 11.1.** The network, after the description of the paper's Figure 7. The lower arrow is
# the **skip connection**, which lets a block start out as a small correction to its input.
#
# The paper gives no sizes, so we must choose them (**ours**). A network can be too weak, with a high
# loss even on its training set. Or it can suffer from **overfitting**: a low training loss, and poor
# scores on other examples. We trained several sizes with cross-entropy, along with SimpleNet, the
# network of [chapter 10](10_simulation_study.ipynb), and scored them on validation examples only. All
# convolutions have width 3. On the two small sets a validation example of one split is a test example
# of another, so this choice may flatter cross-entropy a little. The paper does not compare that loss.


# %%
def count_weights(dataset, network):
    shape = int(facts[dataset, "inputs"]), len(class_counts[dataset]), [0]  # one seed: one model
    model = SimpleNet(*shape) if network == "simplenet" else ResNet(*shape, **json.loads(network))
    return sum(parameter.numel() for parameter in model.parameters())


trials = load_results("network_selection", paths.RESULTS / "networks")
trials["training_loss"] = trials["curve"].str[-1]  # after the last epoch
columns = ["training_loss", "validation_brier", "validation_top1", "validation_macro_f1"]
sizes = trials.groupby(["dataset", "network"])[columns].mean()
sizes.insert(0, "weights", [count_weights(*key) for key in sizes.index])

# %% [markdown]
# **Table 11.3.** Networks trained with cross-entropy: means over ten splits of heart, two of
# maintenance, and four each of crop and diabetes. Sizes are channels × positions × blocks. The best
# validation scores of each set are in bold; for the Brier score, lower is better.


# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.3
def format_network(dataset, network):
    if network == "simplenet":
        return "SimpleNet"
    name = "{channels} × {positions} × {blocks}".format(**json.loads(network))
    is_used = json.loads(network) == RealStudy().get_protocol()["resnet"][dataset]
    return name + " (the study's)" * is_used


size_table = sizes.sort_values(["dataset", "weights"]).loc[DATASETS]
size_table.index = pd.MultiIndex.from_tuples(
    [(dataset, format_network(dataset, network)) for dataset, network in size_table.index]
)
size_table.columns = ["weights", "training loss", "Brier score", "top-1, %", "F1, %"]
size_table = size_table.rename_axis(["data set", "network"]) * [1, 1, 1, 100, 100]
size_table = size_table.astype({"weights": int})
oriented = size_table * [np.nan, np.nan, -1, 1, 1]
plots.show_table(
    size_table, [0, 3, 4, 2, 2], oriented == oriented.groupby("data set").transform("max")
)

# %% [markdown]
# No one size suits all four sets. On crop, maintenance and diabetes we take 16 × 2 × 1, which has
# the best validation accuracy. It beats SimpleNet in top-1 and in F1 on all three, though on diabetes
# only barely.
#
# Heart has about 590 training examples, and there the largest network overfits: its training loss
# is 0.29, where every other stays above 0.8, and it is at least four points less accurate than any
# of them. The smallest networks are the most accurate, but have the worst F1. The paper's claim about
# heart concerns F1, so we take 4 × 4 × 1. It is 0.3 points behind SimpleNet in top-1, and 1.1 ahead
# in F1. Section 11.7.3 repeats the comparison of the losses on SimpleNet.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    used = size_table.filter(like="the study's", axis=0).droplevel("network")
    gains = (used - size_table.xs("SimpleNet", level="network"))[["top-1, %", "F1, %"]]
    assert_close(gains.loc["heart"], [-0.3, 1.1], "gains over SimpleNet on heart", atol=0.05)
    assert (gains.drop("heart") > 0).all(axis=None), f"gains over SimpleNet:\n{gains}"
    best_top1 = size_table["top-1, %"].groupby("data set").max().drop("heart")
    assert_close(used["top-1, %"][best_top1.index], best_top1, "top-1 of the study's networks")
    largest, others = size_table.loc["heart"].iloc[-1], size_table.loc["heart"].iloc[:-1]
    assert_close(largest["training loss"], 0.29, "training loss of the largest", atol=0.005)
    assert_close(0.64 * facts["heart", "rows"], 590, "training examples of heart", atol=5)
    assert others["training loss"].min() > 0.8, f"expected training losses above 0.8:\n{others}"
    assert others["top-1, %"].min() > largest["top-1, %"] + 4, f"expected a gap of 4:\n{others}"
    trial_counts = trials.groupby("dataset")["replicate"].nunique()[DATASETS]
    assert_close(trial_counts, [4, 2, 10, 4], "splits of the trials")

# %% [markdown] index_terms=["stratified cross-validation"]
# ## 11.4 The protocol
#
# The paper holds out 20% of each class for testing, and selects hyperparameters by top-1 accuracy
# under five-fold **stratified cross-validation** (**stated**): the other examples are cut into five
# folds with the same class proportions, and a model trained on each four folds, preprocessing
# included, is validated on the fifth. The grid entry with the best mean validation score wins, and
# we average its five models' test scores (**ours**). The twelve methods are those of
# [chapter 10](10_simulation_study.ipynb)'s standard protocol, so LDR-KL and WLDR-KL both choose between
# raw and normalised logits, and $\beta=0.999$. Their grids are wider here (Section 11.6.2). The `prior`
# reference, which is not the paper's but Menon et al.'s (2021) logit adjustment, is again selected by
# balanced accuracy. Training is Adam at a learning rate of 0.001, cut tenfold after 50 epochs
# (**stated**). Heart has 100 epochs in batches of 64, and maintenance 60 in batches of 128 (**ours**).
#
# The stored study includes one split of Cleveland, so that we can repeat all of this here: every
# grid entry on every fold, then the selection, then the test scores.

# %%
with tempfile.TemporaryDirectory() as output_directory:  # name a directory to keep the fits
    live_fits = wldr.run_study(
        "real", output_directory, losses=[live_loss], datasets=["cleveland"], jobs=1, progress=False
    )
    live_grid = load_results("real", output_directory, beside="grid")

grid = load_results("real", beside="grid")  # the stored scores of every grid entry
refits = live_grid.merge(grid, on=["dataset", "loss", "params"], suffixes=("", "_stored"))

# %% [markdown]
# **Table 11.4.** Each grid entry of the retrained method on Cleveland, in per cent. The validation
# score of the entry that the live run selected is in bold.


# %% jupyter={"source_hidden": true} tags=["folded", "nbval-ignore-output"]
# Format Table 11.4
def format_params(params):
    entry = json.loads(params)
    logits = {True: ["normalised logits"], False: ["raw logits"]}.get(entry.pop("normalize", None))
    values = [f"{'λ' if name == 'lam' else name} = {value:g}" for name, value in entry.items()]
    return ", ".join(values + (logits or [])) or "no hyperparameters"


selection_score = wldr.losses.METHODS[live_loss].selection_score
columns = {f"validation_{selection_score}": "validation", "top1": "test top-1"}
columns = {
    column + suffix: f"{name}, {source}"
    for column, name in columns.items()
    for suffix, source in (("", "live"), ("_stored", "stored"))
}
refit_table = 100 * refits.set_index("params")[list(columns)].rename(columns=columns)
refit_table = refit_table.rename(format_params).rename_axis(plots.LABELS[live_loss])
is_selected = pd.DataFrame(False, refit_table.index, refit_table.columns)
is_selected.loc[format_params(live_fits["params"].item()), "validation, live"] = True
plots.show_table(refit_table, 1, is_selected)
default_params = list(map(json.dumps, wldr.losses.METHODS[live_loss].grid))
defaults = refits[refits["params"].isin(default_params)]
assert_close(len(defaults), len(default_params), "refitted entries of the default grid")
assert_close(defaults["top1"], defaults["top1_stored"], "live and stored test top-1", atol=0.03)
drift = (refits["top1"] - refits["top1_stored"]).abs().mean()
assert drift < 0.02, f"live and stored test top-1 differ by {drift:.3f} on average"

# %% [markdown]
# The live scores match the stored ones, up to the drift that rounding causes in a long training
# run. One split with 58 test patients cannot rank the losses, though. For that we need many
# splits, and some care in summarising them.

# %% [markdown] index_terms=["corrected resampled t interval"]
# ## 11.5 Confidence intervals for overlapping splits
#
# Ten splits of one data set are not ten experiments. Any two share most of their training examples
# and some test examples, so whatever is odd about this data set is odd in all ten.
#
# > **Proposition 11.1 (correlated splits).** Let $J\ge2$ scores $d_1,\dots,d_J$ have a common mean,
# > variance $\sigma^2$ and pairwise correlation $\gamma<1$. Let $\bar d$ be their average and $S^2$
# > their sample variance. Then
# > $$\operatorname{Var}(\bar d)=\Bigl(\frac1J+\frac{\gamma}{1-\gamma}\Bigr)\,\mathbb E[S^2]. \tag{11.2}$$
#
# *Proof.* The covariance matrix has $J$ entries $\sigma^2$ and $J(J-1)$ entries $\gamma\sigma^2$.
# Their sum over $J^2$ is $\operatorname{Var}(\bar d)=\sigma^2\bigl(\gamma+(1-\gamma)/J\bigr)$. The
# sample variance is the average of $(d_i-d_j)^2/2$ over pairs $i\ne j$, and each of these has mean
# $\sigma^2(1-\gamma)$. Divide the first result by the second. $\blacksquare$
#
# The usual interval keeps only the $1/J$, and so shrinks to nothing as splits are added. The
# splits alone cannot reveal $\gamma$. Nadeau and Bengio (2003) propose to take it as the test set's
# fraction of the examples, here 0.2, which adds $1/4$ to $1/J$. The result is the **corrected
# resampled t interval**. Their $\gamma$ is exact for a fixed classifier, whose scores are correlated
# only through shared test examples (Exercise 11.2). For a trained one it is an approximation. We
# simulate the fixed case, with 4,000 data sets on which the true accuracy is 70%.

# %%
OVERLAP = 0.25  # gamma / (1 - gamma)
is_correct = rng.random((4000, 200)) < 0.7  # (data set, example)
# Each split takes a random 40 of the 200 examples as its test set. Rows are splits.
accuracies = pd.DataFrame(
    [rng.permuted(is_correct, axis=1)[:, :40].mean(1) for _ in range(split_count)]
)

coverage = {}
for name, overlap in {"usual": 0.0, "corrected": OVERLAP}.items():
    intervals = compute_intervals(accuracies, overlap=overlap)
    coverage[name] = ((intervals["low"] < 0.7) & (intervals["high"] > 0.7)).mean()
    print(f"the {name} 95% interval covers the true accuracy for {coverage[name]:.0%} of data sets")

# %% tags=["check"]
# Check of Proposition 11.1: split simulated data sets, and compare the two sides of (11.2).
left_side = accuracies.mean().var()
right_side = (1 / split_count + OVERLAP) * accuracies.var().mean()
print(f"variance of the mean: {left_side:.5f}; by (11.2): {right_side:.5f}")
assert_close(left_side, right_side, "variance of the mean over splits", atol=0, rtol=0.1)

# %% [markdown]
# With ten splits the usual interval misses about one time in four, and the corrected one is nearly
# twice as wide. Every interval from here on is the corrected one.
#
# With very few splits a second cost appears: $S$ is itself so uncertain that the quantile of
# Student's $t$ is huge, and more so when many intervals must hold together ([Proposition 10.1](10_simulation_study.ipynb#cell-id=proposition-10-1)). The
# paper's claim about crop and diabetes, C8 in [chapter 12](12_claims.ipynb), compares two weightings
# with eight baselines on two scores of two sets, which is 64 comparisons.

# %%
half_widths = {}
for count in (3, 10):
    sample = pd.DataFrame(stats.zscore(np.arange(count), ddof=1))  # mean 0, and S = 1
    half_widths[count] = [compute_intervals(sample, m, OVERLAP)["high"].item() for m in (1, 64)]
    print("{} splits: ± {:.1f} S alone, ± {:.1f} S as one of 64".format(count, *half_widths[count]))

# %% [markdown]
# An interval of 27 standard deviations excludes nothing of interest, so three splits could not judge
# C8. The study therefore has ten splits of every set.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    assert_close(list(coverage.values()), [0.75, 0.95], "coverage of the intervals", atol=0.03)
    assert_close(half_widths[3][1], 27, "half-width for 3 splits and 64 comparisons", atol=0.5)
    assert_close(len(RealStudy().load_splits("cleveland", 0)[0].indices["test"]), 58, "test size")

# %% [markdown] index_terms=["majority rule"]
# ## 11.6 The full study and its limits
#
# Every method runs on both networks. Two baselines without a network join them. The **majority rule**
# always predicts the largest class. Gradient boosting is scikit-learn's, untuned, with examples
# weighted inversely to the size of their class.

# %%
fits = load_results("real").query("dataset in @DATASETS")
variants = load_results("real", beside="variants")  # the side experiments
main_fits = fits[fits["network"] != "simplenet"]
print("splits:", fits.groupby("dataset")["replicate"].nunique().to_dict())
print(f"{len(fits):,} results, of which {fits['failed'].sum()} diverged")

# %% [markdown]
# ### 11.6.1 Departures from the paper on the large sets
#
# Five folds of 83 grid entries, on ten splits of crop and diabetes, were beyond our computing
# budget. There we **depart from what the paper states** in two ways.
#
# - *No five folds.* We set aside 16% of the examples, the size of a fold, for validation. They select
#   the hyperparameters once, on the first split, and are in no test set. Each split then trains a
#   single model. Test sets are drawn from the other 84%, so $\gamma$ in (11.2) is $20/84$.
# - *An earlier cut of the learning rate.* Crop has 40 epochs, with the cut after 30, and diabetes 16,
#   with the cut after 12. At 256 examples a batch, each takes 9,000 to 10,000 steps.
#
# Is that long enough? On all four sets we trained two losses again for twice as long: cross-entropy,
# and MAE, whose small gradients make it slow to train.

# %%
longer_fits = variants[variants["variant"] == "longer"]
doubled, usual = (
    100 * rows.groupby(["dataset", "loss"])[["top1", "macro_recall", "macro_f1"]].mean()
    for rows in (longer_fits, main_fits)
)
doubling_effect = (doubled - usual.loc[doubled.index]).loc[DATASETS]

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 11.2
fig, axes = plt.subplots(1, 2, figsize=(7.4, 2.9))
final_losses = {}
for ax, name in zip(axes, LARGE):
    for rows, color, label in ((longer_fits, plots.GRAY, "doubled"), (main_fits, "k", "the study")):
        curve = np.stack(rows.query("dataset == @name and loss == 'ce'")["curve"]).mean(0)
        sns.lineplot(x=np.arange(1, len(curve) + 1), y=curve, color=color, ax=ax)
        offset = (2, 4) if label == "doubled" else (-40, -12)
        ax.annotate(label, (len(curve), curve[-1]), offset, textcoords="offset points", color=color)
        final_losses[name, label] = curve[-1]
    ax.set(title=name, xlabel="epoch", ylabel="training cross-entropy")
    ax.set_xlim(0, 2.35 * len(curve))
    ax.locator_params(axis="x", integer=True)
plots.show("Training loss by epoch on crop and diabetes. The longer schedule ends a little lower.")

# %% [markdown]
# **Figure 11.2.** Cross-entropy on a sample of the training set, averaged over splits. Each curve
# flattens when its learning rate is cut, so its flatness proves little. Compare the two ends: doubling
# the epochs lowers the loss on both sets, by less than 1.5%.
#
# **Table 11.5.** The change in test scores when the epochs are doubled, in points.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.5
plots.show_table(
    doubling_effect.rename(index=LABELS, columns=SCORE_NAMES).rename_axis(["data set", "method"]), 2
)

# %% [markdown]
# For cross-entropy, training has converged as far as the scores can tell: twice the epochs raise no
# top-1, and add less than a point of recall or F1. On heart they overfit, and cost nearly three points
# of top-1. MAE gains up to 2.4 points of F1, so it is a little undertrained. We did not repeat
# this check for the tuned losses, WLDR-KL among them.
#
# ### 11.6.2 Are the grids wide enough?
#
# When validation selects an end of a grid, the best value may lie beyond it, and the score describes
# the grid as much as the method. The paper gives no grid, and Zhu et al.'s code tries temperatures of
# 0.1, 1 and 10. We try every power of ten from 0.001 to 100, and 1,000 too on raw logits. The
# baselines' grids are widened as well.

# %%
tuning = grid.query("variant == 'standard' and network == 'resnet' and dataset in @DATASETS")
tuning = tuning[tuning["dataset"].isin(SMALL) | (tuning["replicate"] == 0)].reset_index(drop=True)
tuning = tuning.join(pd.DataFrame(map(json.loads, tuning["params"])))  # a column per hyperparameter
tuning["validation"] = 100 * tuning["validation_top1"].mask(
    tuning["loss"] == "wldr_prior", tuning["validation_balanced_accuracy"]
)

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 11.3
KL_METHODS = ["ldr_kl", *PAPER_WEIGHTINGS]
curves = tuning[tuning["loss"].isin(KL_METHODS)]
fig, axes = plt.subplots(2, 4, figsize=(8.6, 4.4), sharex=True, sharey="col")
for (row, normalize), (column, name) in product(enumerate([False, True]), enumerate(DATASETS)):
    ax = axes[row, column]
    for loss in KL_METHODS:
        rows = curves.query("dataset == @name and normalize == @normalize and loss == @loss")
        style = plots.look(loss) | {"label": LABELS[loss], "markeredgecolor": plots.COLORS[loss]}
        sns.lineplot(rows, x="lam", y="validation", errorbar=None, legend=False, ax=ax, **style)
    ylabel = f"{'normalised' if normalize else 'raw'} logits:\nvalidation top-1, %" * (column == 0)
    ax.set(xscale="log", xlabel="temperature λ", ylabel=ylabel, title=name * (row == 0))
    ax.set_xticks([0.001, 1, 1000], ["0.001", "1", "1,000"])
    ax.minorticks_off()
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
plots.show(
    "Validation accuracy against temperature on each data set. It peaks inside the grid or levels "
    "off toward the smallest temperature, and the weighted losses fall at large temperatures."
)

# %% [markdown]
# **Figure 11.3.** Validation accuracy at each temperature, averaged over the splits that tune. A
# dagger marks the paper's methods, here and below.
#
# For each method with one ordered hyperparameter, we count the splits that use an end of its grid.
# We also measure what the ends gained on validation, over the best entry between them.

# %%
ORDERED = ["crammer_singer", "rll", *KL_METHODS, "wldr_prior"]
ordered_grid = tuning[tuning["loss"].isin(ORDERED)].fillna({"normalize": False})
values = ordered_grid[["lam", "margin", "alpha"]].max(axis=1)  # each method has one of the three
groups = values.groupby([ordered_grid["loss"], ordered_grid["normalize"]])
is_end = (values == groups.transform("min")) | (values == groups.transform("max"))

ends = main_fits.merge(ordered_grid.loc[is_end, ["loss", "params"]].drop_duplicates())
end_counts = pd.crosstab(ends["loss"], ends["dataset"]).reindex(ORDERED, fill_value=0)
best, best_inside = (
    rows.groupby(["loss", "dataset", "replicate"])["validation"].max()
    for rows in (ordered_grid, ordered_grid[~is_end])
)
end_gains = (best - best_inside).groupby(["loss", "dataset"]).mean().unstack()

# %% [markdown]
# **Table 11.6.** The number of splits, out of ten, that use an end of the grid, and the largest mean
# gain from the ends on any set, in points. The ten splits of a large set share one selection.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.6
table = end_counts.reindex(columns=DATASETS, fill_value=0)
table["largest gain"] = end_gains.max(axis=1)
plots.show_table(table.rename(LABELS).rename_axis("method"))

# %% [markdown]
# The ends gain a tenth of a point at most, so wider grids would change little. RLL takes an end
# where its curve is flat. But `inverse` does take
# the smallest temperature on crop, and in most splits of maintenance, and that deserves a second look.
# As $\lambda\to0$ the loss tends to Crammer-Singer whatever the reference ([Proposition 7.6](07_lemma_1.ipynb#cell-id=proposition-7-6)), and the
# three curves of Figure 11.3 have already met at $\lambda=0.001$. That end is a limit, with nothing
# beyond it. **There, validation prefers the weights switched off.** AGCE and AUL choose among seven and
# five pairs of values, which have no order.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    split_counts = fits.groupby(["dataset", "network", "loss"]).size()
    assert_close(split_counts, 10, "splits of each method")
    for name, expected in {"crop": [40, 30, 256], "diabetes": [16, 12, 256]}.items():
        config = RealStudy().get_fit_config(name).training
        schedule = [config.epochs, config.decay_every, config.batch_size]
        assert_close(schedule, expected, f"schedule on {name}")
        step_count = config.epochs * 0.64 * facts[name, "rows"] / 256
        assert_close(step_count, 9500, f"steps on {name}", atol=700)
        ratio = final_losses[name, "doubled"] / final_losses[name, "the study"]
        assert 0.985 < ratio < 1, f"doubling multiplies the training loss on {name} by {ratio}"
    assert_close(
        len(tuning.query("loss in @STANDARD_METHODS").groupby(["loss", "params"])),
        83,
        "grid entries",
    )
    for_ce, for_mae = (doubling_effect.xs(name, level="loss") for name in ("ce", "mae"))
    assert for_ce["top1"].max() < 0 < 1 - for_ce.max(axis=None), f"doubling:\n{for_ce}"
    assert_close(for_ce.loc["heart", "top1"], -2.8, "change in top-1 on heart", atol=0.2)
    assert_close(for_mae["macro_f1"].max(), 2.4, "largest change in MAE's F1", atol=0.05)
    assert end_gains.max(axis=None) < 0.1, f"gains from the ends:\n{end_gains}"
    at_smallest = main_fits.query("loss == 'wldr_inverse' and params.str.contains('0.001')")
    counts = at_smallest["dataset"].value_counts()[["crop", "maintenance"]]
    assert_close(counts, [10, 8], "splits in which inverse takes lam=0.001")
    limits = curves.query("lam == 0.001").pivot_table(
        "validation", ["dataset", "normalize"], "loss"
    )
    assert_close(np.ptp(limits, axis=1), 0, "spread of the three curves at lam=0.001", atol=0.25)

# %% [markdown]
# ## 11.7 Results
#
# The next four tables are our version of the paper's Table 5: test scores in per cent, averaged
# over ten splits. Precision, recall and F1 are macro averages over the classes, so recall is also the
# balanced accuracy. A class that is never predicted has precision 0. The paper compares the first
# ten methods, and the best of those ten is in bold. The last four are our additions. With three
# classes top-3 is always 100%, and is left out.

# %%
MACRO_SCORES = ["macro_precision", "macro_recall", "macro_f1"]
mean_scores = 100 * main_fits.groupby(["dataset", "loss"])[list(SCORE_NAMES)].mean()

# %% [markdown]
# **Table 11.7.** Crop.


# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.7
def show_scores(dataset):
    table = mean_scores.loc[dataset].loc[METHODS].round(2)
    table = table.drop(columns="top3") if len(class_counts[dataset]) == 3 else table
    table = table.rename(index=LABELS, columns=SCORE_NAMES).rename_axis("method")
    is_best = table == table.iloc[:10].max()
    is_best.iloc[10:] = False
    plots.show_table(table, 2, is_best)


show_scores("crop")

# %% [markdown]
# **Table 11.8.** Maintenance.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.8
show_scores("maintenance")

# %% [markdown]
# **Table 11.9.** Heart.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.9
show_scores("heart")

# %% [markdown]
# **Table 11.10.** Diabetes.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.10
show_scores("diabetes")

# %% [markdown]
# Start from the bottom row. On crop and diabetes the best method beats the majority rule's accuracy by
# about a point or less, and on maintenance MAE and RCE *are* the majority rule. Accuracy says little
# here, which is why the paper also compares precision, recall and F1.
#
# The paper's best case is in these tables. Among its ten methods, the `effective` weighting ties
# AGCE for the best mean top-1 on crop, and has the best top-2 on heart. The `inverse` weighting
# has the best precision on diabetes, and the two lead in top-3 on maintenance. Both are well ahead of
# MAE and RCE in recall and F1 on every set but heart. Both beat LDR-KL's precision on heart, and
# `effective` its F1 on diabetes. But on no set does either have the best mean recall
# or F1. A mean hides how much the splits differ, so we draw them all.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 11.4
fig, axes = plt.subplots(4, 4, figsize=(8.2, 9.6), sharey=True)
shown = METHODS[:-1]
for row, name in zip(axes, DATASETS):
    rows = main_fits.query("dataset == @name and loss in @shown")
    for ax, score in zip(row, ["top1", *MACRO_SCORES]):
        sns.stripplot(
            rows.assign(value=100 * rows[score]), x="value", y="loss", hue="loss", order=shown,
            palette=plots.COLORS, jitter=False, size=3.5, alpha=0.6, legend=False, ax=ax,
        )  # fmt: skip
        ax.plot(mean_scores.loc[name].loc[shown, score], range(len(shown)), "k|", ms=8, zorder=5)
        ax.axvline(mean_scores.loc[(name, "majority"), score], color=plots.GRAY, linestyle=":")
        ax.axhspan(7.5, 9.5, color=plots.GRAY, alpha=0.1, linewidth=0)
        ax.set(ylabel="", ylim=(len(shown) - 0.5, -0.5))
        if score == "top1" and name != "heart":
            ax.set_xlim(*100 * rows.query("loss == 'ce'")[score].agg(["min", "max"]) + [-2, 0.3])
        ax.set_xlabel(f"{name}: {SCORE_NAMES[score]}, %", size=8.5)
    row[0].set_yticks(range(len(shown)), [LABELS[loss] for loss in shown], fontsize=8)
plots.show("Top-1, precision, recall and F1 of each method on each split of the four data sets.")

# %% [markdown]
# **Figure 11.4.** The comparison of the paper's Figure 8. Each dot is a split, each bar a
# mean, and the dotted line the majority rule. The paper's methods are shaded. Where
# the last two methods are missing from a top-1 panel, they lie far to its left. On diabetes
# some losses stall at the majority rule in some splits and escape in the others.
#
# Now for the opening question. On maintenance both of the paper's weightings beat 96.6767%, and
# cross-entropy beats both. That figure is itself less than a tenth of a point above the majority
# rule, which finds no failure at all.
#
# ### 11.7.1 The effect of the reference
#
# To compare two methods, subtract their scores split by split, since both saw the same examples.
# LDR-KL is WLDR-KL with a uniform reference, so the difference from it is the effect of the weights,
# including their effect on the temperature that tuning selects.

# %%
WEIGHTED = [*PAPER_WEIGHTINGS, "wldr_prior"]
effects = {}
for name, rows in main_fits.groupby("dataset"):
    recalls = 100 * pivot_by_replicate(rows, "macro_recall")
    gains = recalls[WEIGHTED].sub(recalls["ldr_kl"], axis=0)
    intervals = compute_intervals(gains, 3, get_overlap(name))  # the three hold together
    effects[name] = gains.agg(["mean", "min", "max"]).T.join(intervals[["low", "high"]])
effects = pd.concat(effects).loc[DATASETS]

# %% [markdown]
# **Table 11.11.** Macro recall minus LDR-KL's, in points: its mean, its range over the splits, and its 95% interval. The three intervals of a data set hold together.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.11
table = effects.set_axis(["mean", "worst split", "best split", "95% low", "95% high"], axis=1)
plots.show_table(table.rename(LABELS).rename_axis(["data set", "method"]), 2)

# %% [markdown]
# The `inverse` reference lowers mean recall on all four sets, and on every split of the three larger
# ones. The `effective` reference lowers it on maintenance. On crop and diabetes it changes almost nothing,
# because at $\beta=0.999$ it is nearly uniform over classes of thousands of examples. Heart has too few
# patients to tell. On crop and maintenance `inverse` acts mainly through tuning: its weights cost
# accuracy at a moderate temperature, so validation selects a tiny one, at which LDR-KL loses about as
# much recall.
#
# The `prior` reference raises mean recall on all four sets, by over 13 points except on heart, as
# [Corollary 8.2](08_what_the_loss_learns.ipynb#cell-id=corollary-8-2) leads us to expect of logit adjustment. It pays in accuracy, by about twenty points on the
# large sets, where it lands close to class-weighted boosting. On maintenance it lowers F1 as well. That
# is a choice of objective, and no free gain.
#
# ### 11.7.2 The published-baseline protocol
#
# In [chapter 10](10_simulation_study.ipynb) WLDR-KL won when LDR-KL had to normalise its logits, while
# WLDR-KL used raw logits and $\beta=0.99$. We make that comparison on the real sets too, with each
# temperature tuned as above.

# %%
published_fits = variants.query("variant == 'standard' and network == 'resnet'")
published_leads = {}
for name, score in product(DATASETS, ["top1", "macro_f1"]):
    scores = 100 * pivot_by_replicate(published_fits.query("dataset == @name"), score)
    gains = scores[["wldr_inverse_raw", "wldr_effective_raw"]].sub(
        scores["ldr_kl_normalized"], axis=0
    )
    published_leads[name, SCORE_NAMES[score]] = compute_intervals(gains, 2, get_overlap(name))
published_leads = pd.concat(published_leads, names=["data set", "score", "method"])

# %% [markdown]
# **Table 11.12.** WLDR-KL on raw logits minus LDR-KL on normalised logits, in points. The two 95%
# intervals of a data set and score hold together.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.12
table = published_leads[["mean", "low", "high"]].set_axis(["mean", "95% low", "95% high"], axis=1)
names = {f"{name}_raw": LABELS[name] for name in PAPER_WEIGHTINGS}
plots.show_table(table.rename(names, level="method"))

# %% [markdown]
# The `effective` weighting has the higher mean top-1 on heart and on diabetes, and there it has the best
# of the paper's ten methods. But no interval lies above zero. Nor could most of them detect the lead to be
# expected from the simulator, which with five classes is about a tenth of a point. On crop and maintenance
# both weightings have a lower F1. The leads on diabetes come from four splits in which the baseline stalls
# at the majority rule. That is a cost of our single selection, which gave it $\lambda=100$, the end of its grid.
#
# ### 11.7.3 Sensitivity to the network and the hospital
#
# Does the effect of the reference depend on our network, or on dropping the hospital?

# %%
runs = {
    "heart": fits.query("dataset == 'heart' and network == 'resnet'"),
    "heart, SimpleNet": fits.query("dataset == 'heart' and network == 'simplenet'"),
    "heart, with hospital": variants.query("variant == 'hospital'"),
    "maintenance": fits.query("dataset == 'maintenance' and network == 'resnet'"),
    "maintenance, SimpleNet": fits.query("dataset == 'maintenance' and network == 'simplenet'"),
}
runs = pd.concat(runs, names=["run", None]).reset_index("run")
sensitivity = {
    SCORE_NAMES[score]: 100
    * runs.pivot_table(score, "loss", "run").loc[[*WEIGHTED, "ldr_kl", "ce"]]
    for score in ("macro_recall", "top1")
}

# %% [markdown]
# **Table 11.13.** Scores on the small sets with each choice changed, in per cent. The best of these
# five methods is in bold.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.13
table = pd.concat(sensitivity, names=["score", "method"]).rename(LABELS, level="method")
plots.show_table(table, 1, table == table.groupby("score").transform("max"))

# %% [markdown]
# It does not. In every column both of the paper's weightings have a lower macro recall than LDR-KL, and
# `prior` has the highest. In top-1 they are never more than a hundredth of a point ahead of LDR-KL.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    top1, recall = (mean_scores[score].unstack(0) for score in ("top1", "macro_recall"))
    assert_close((top1.max() - top1.loc["majority"])[LARGE], 0, "lead over the majority", atol=1.1)
    assert_close(recall.loc[["mae", "rce"], "maintenance"], 100 / 6, "recall of stalled losses")
    paper_means = mean_scores.unstack(0).loc[METHODS[:10]]
    leaders = paper_means.idxmax()
    for key, expected in {
        ("top1", "crop"): ["wldr_effective"],
        ("top2", "heart"): ["wldr_effective"],
        ("macro_precision", "diabetes"): ["wldr_inverse"],
        ("top3", "maintenance"): PAPER_WEIGHTINGS,
    }.items():
        actual = paper_means[key].nlargest(len(expected)).index
        assert set(actual) == set(expected), f"expected {expected} to lead in {key}, got {actual}"
    assert_close(np.ptp(paper_means["top1", "crop"].nlargest(2)), 0, "lead on crop", atol=0.005)
    gains = paper_means.loc[list(PAPER_WEIGHTINGS)] - paper_means.loc["ldr_kl"]
    gains = [*gains["macro_precision", "heart"], gains["macro_f1", "diabetes"]["wldr_effective"]]
    assert min(gains) > 0, f"expected three gains over LDR-KL, got {gains}"
    macro_means = paper_means[MACRO_SCORES[1:]]
    assert not macro_means.idxmax().isin(PAPER_WEIGHTINGS).any(), f"leaders: {leaders}"
    leads = macro_means.loc[list(PAPER_WEIGHTINGS)].min() - macro_means.loc[["mae", "rce"]].max()
    assert leads.drop("heart", level="dataset").min() > 2, f"leads over MAE and RCE: {leads}"
    on_maintenance = top1["maintenance"]
    ordered = [on_maintenance["majority"], 96.6767, *sorted(on_maintenance[[*PAPER_WEIGHTINGS]])]
    assert ordered == sorted(ordered) and ordered[1] - ordered[0] < 0.1, f"top-1: {ordered}"
    assert on_maintenance["ce"] > ordered[-1], f"top-1 on maintenance: {on_maintenance}"

    inverse, effective, prior = (effects.xs(name, level="loss") for name in WEIGHTED)
    assert inverse["mean"].max() < 0 > inverse["max"].drop("heart").max(), f"inverse:\n{inverse}"
    limits = curves.query("lam == 0.001 and normalize").pivot_table(
        "macro_recall", "dataset", "loss"
    )
    gaps = 100 * (limits["wldr_inverse"] - limits["ldr_kl"])[["crop", "maintenance"]]
    assert_close(gaps, 0, "recall of inverse minus LDR-KL's at lam=0.001", atol=0.3)
    assert effective.loc["maintenance", "high"] < 0, f"effective:\n{effective}"
    assert_close(effective["mean"][LARGE], 0, "effect of effective", atol=0.5)
    assert_close(prior["mean"] > [13, 13, 0, 13], 1, "whether prior raises recall")
    assert_close((top1.loc["ldr_kl"] - top1.loc["wldr_prior"])[LARGE], 20, "cost of prior", atol=2)
    assert_close(recall.loc["wldr_prior", LARGE], recall.loc["boosting", LARGE], "recall", atol=1.1)
    for name in LARGE:
        q = wldr.reference(0.64 * class_counts[name], "effective")
        assert_close(q, 1 / 3, f"effective reference on {name}", atol=0.07)

    assert published_leads["low"].max() < 0, f"an interval lies above zero:\n{published_leads}"
    f1_limits = published_leads.xs("F1", level="score").loc[["crop", "maintenance"], "high"]
    assert f1_limits.max() < 0, f"upper limits of the lead in F1: {f1_limits}"
    baseline = published_fits.query("dataset == 'diabetes' and loss == 'ldr_kl_normalized'")
    assert_close((baseline["macro_recall"] < 0.334).sum(), 4, "stalled splits of diabetes")
    assert_close([json.loads(params)["lam"] for params in baseline["params"]], 100, "its lam")
    published_top1 = 100 * published_fits.pivot_table("top1", "loss", "dataset")
    accuracy = pd.concat(
        [top1.loc[METHODS[:7]], published_top1.loc[list(PUBLISHED_BASELINE_METHODS)]]
    )
    leaders = accuracy[["heart", "diabetes"]].idxmax()
    assert set(leaders) == {"wldr_effective_raw"}, f"best top-1: {leaders}"

    for name, limit in {"recall": 0, "top-1": 0.01}.items():
        gains = sensitivity[name].loc[list(PAPER_WEIGHTINGS)] - sensitivity[name].loc["ldr_kl"]
        assert gains.max(axis=None) < limit, f"gains over LDR-KL in {name}:\n{gains}"
    assert set(sensitivity["recall"].idxmax()) == {"wldr_prior"}, f"recall: {sensitivity['recall']}"

# %% [markdown]
# ## 11.8 Confusion matrices
#
# An average over classes hides which class was lost. A confusion matrix shows it.


# %%
def compute_confusion(dataset, loss):
    """Pool the splits, put the largest class first, and scale each true class to 100."""
    order = np.argsort(-class_counts[dataset])
    rows = main_fits[(main_fits["dataset"] == dataset) & (main_fits["loss"] == loss)]
    matrix = np.stack(rows["confusion"]).sum(0).reshape(len(order), -1)[np.ix_(order, order)]
    return 100 * matrix / matrix.sum(1, keepdims=True)


# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 11.5
SHORT_NAMES = {
    "maintenance": {"No": "None", "Heat Dissipation": "Heat"},
    "diabetes": {"0": "None", "1": "Prediabetes", "2": "Diabetes"},
}
column_count = len(confusion_losses)
fig, axes = plt.subplots(4, column_count, figsize=(1.2 + 2.2 * column_count, 9.4), squeeze=False)
for row, name in zip(axes, DATASETS):
    labels = classes[name]["text"].str.replace(r" (Damage|Failures?)$", "", regex=True)
    labels = (
        labels.replace(SHORT_NAMES.get(name, {})).iloc[np.argsort(-class_counts[name])].tolist()
    )
    for ax, loss in zip(row, confusion_losses):
        ax.imshow(
            matrix := compute_confusion(name, loss), cmap="Blues", vmin=0, vmax=100, aspect="auto"
        )
        for (i, j), value in np.ndenumerate(matrix):
            ax.text(j, i, f"{value:.0f}", ha="center", va="center", c="w" if value > 55 else "k")
        ax.set_xticks(range(len(labels)), labels, rotation=40 * (name == "maintenance"), size=7.5)
        ax.set_yticks(range(len(labels)), labels if ax is row[0] else [""] * len(labels), size=7.5)
        ax.set_title(LABELS[loss] if name == DATASETS[0] else "")
    row[0].set_ylabel(f"{name}: true class")
fig.align_ylabels()
fig.supxlabel("predicted class", size=9.5)
plots.show("Confusion matrices on the four data sets, with one column of panels for each method.")

# %% [markdown]
# **Figure 11.5.** Confusion matrices, pooled over splits, with the largest class first. Each row is
# in per cent of its true class, so the diagonal holds the recall of each class.
#
# Read each row of panels from left to right. The tuned `inverse` method puts more predictions in the
# largest class: on diabetes it finds 15 cases in a
# hundred, where cross-entropy finds 19. The `prior` reference moves them out, and finds 62. Of the
# three, only it finds prediabetes or significant crop damage.
#
# Its cost shows in the top row of each matrix. On maintenance it catches seven in ten of the
# tool-wear failures, which the other two almost never do, but raises a false alarm on one healthy
# run in six. Half of those alarms are for random failures, which no feature predicts. Balanced
# accuracy gives that class a sixth of the score, so it pays to guess.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    matrices = {
        name: np.stack([compute_confusion(name, loss) for loss in confusion_losses])
        for name in DATASETS
    }
    for name, (for_ce, for_inverse, for_prior) in matrices.items():
        majority_counts = [matrix[1:, 0].sum() for matrix in (for_prior, for_ce, for_inverse)]
        assert majority_counts == sorted(majority_counts), f"errors on {name}: {majority_counts}"
    assert_close(matrices["diabetes"][:, 1, 1], [19, 15, 62], "recall of diabetes", atol=0.5)
    for name in LARGE:
        assert_close(matrices[name][:, 2, 2] > 0.5, [0, 0, 1], f"who finds the rarest of {name}")
    assert_close(matrices["maintenance"][:, 4, 4], [0, 0, 70], "recall of tool wear", atol=2)
    alarms = matrices["maintenance"][2, 0, 1:]
    assert_close(alarms.sum(), 100 / 6, "false alarms, in per cent", atol=1)
    assert_close(alarms[-1] / alarms.sum(), 0.5, "alarms for random failures", atol=0.05)

# %% [markdown] index_terms=["target leakage"]
# ## 11.9 The effect of leakage and of the filter
#
# We ran cross-entropy again on the same splits, with one change to the preprocessing at a time.
# Three of the changes are leaks. Two of those are **target leakage**, in which the label itself
# reaches the features.

# %%
CHANGES = {
    "imputed_first": "heart, imputed before the split",
    "imputed_with_label": "the same, with the label as a column",
    "target": "maintenance, with Target kept",
    "filtered": "maintenance, filter at 0.85 (no leak)",
}
changed = variants.query("variant in @CHANGES").assign(loss=lambda rows: rows["variant"])
pooled = pd.concat([changed, main_fits.query("loss == 'ce'")], ignore_index=True)
changes = {}
for score in ("top1", "macro_f1"):
    paired = compute_paired_intervals(pooled, score, "ce", ["dataset"], overlap=OVERLAP)
    paired = paired.droplevel("dataset").assign(level=changed.groupby("loss")[score].mean())
    changes[SCORE_NAMES[score]] = 100 * paired.loc[list(CHANGES), ["level", "mean", "low", "high"]]

# %% [markdown]
# **Table 11.14.** Cross-entropy's scores after each change, in per cent, and their paired
# differences from the study's, in points.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.14
table = pd.concat(changes, names=["score", "preprocessing"]).rename(CHANGES)
plots.show_table(table.set_axis(["mean", "difference", "95% low", "95% high"], axis=1), 2)

# %% [markdown]
# Leaks differ greatly in size. Imputing before the split is the best known of them, and here it
# changes nothing that we can detect: the imputer never sees a label, and a few more examples barely
# move its regressions. Leave the label among the columns, as one does by imputing the whole file,
# and it is written into the filled values. Accuracy then rises by over six points, seven times the
# largest gap between two of the paper's ten methods on heart. `Target` takes accuracy above 99.5%, and
# adds about twenty points of F1.
#
# The last change is no leak, but a warning about our own threshold. At 0.85 the filter drops process
# temperature and torque. Correlated does not mean redundant: a power failure is defined by the
# product of torque and speed. Accuracy falls to 96.8%, near the paper's figure. So the
# authors' filter may well have acted where ours does not. Nor does the paper say that it scales its
# inputs. We therefore compared the losses again, with the filter at 0.85 and the inputs in their own units.

# %%
unscaled_fits = variants.query("variant == 'filtered_unscaled'")
unscaled = 100 * unscaled_fits.groupby("loss")[["top1", *MACRO_SCORES]].mean()

# The same fits, had each split chosen among Zhu et al.'s three temperatures only.
narrow_grid = grid.query("variant == 'filtered_unscaled' and loss in @KL_METHODS")
narrow_grid = narrow_grid[[0.1 <= json.loads(p)["lam"] <= 10 for p in narrow_grid["params"]]]
selected = narrow_grid.loc[narrow_grid.groupby(["loss", "replicate"])["validation_top1"].idxmax()]
narrow = 100 * selected.groupby("loss")[["top1", *MACRO_SCORES]].mean()

# %% [markdown]
# **Table 11.15.** Maintenance with the filter active and the inputs unscaled: test scores in per cent,
# with the best of each block in bold.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 11.15
blocks = {"0.001 to 1,000": unscaled.loc[[*KL_METHODS, "ce"]], "0.1 to 10": narrow.loc[KL_METHODS]}
table = pd.concat(blocks, names=["temperatures", "method"]).rename(
    index=LABELS, columns=SCORE_NAMES
)
plots.show_table(table, [3, 2, 2, 2], table == table.groupby("temperatures").transform("max"))

# %% [markdown]
# **This is as near as we come to the paper's number.** With three temperatures the two weightings score
# 96.66% and 96.72%, on either side of 96.6767%. So the filter and the scaling can explain the paper's level,
# which suggests that our maintenance study is not quite theirs. They do not explain its ranking: LDR-KL is
# ahead of both weightings on every score, with either grid. And any model that finds few failures scores
# about as much, so the agreement is weak evidence of what the authors did.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    for name, table in changes.items():
        low, high = table.loc["imputed_first", ["low", "high"]]
        assert low < 0 < high, f"imputing first changes {name} by {low} to {high}"
    gain, spread = (
        changes["top-1"].loc["imputed_with_label", "mean"],
        np.ptp(top1["heart"][METHODS[:10]]),
    )
    assert max(6, 7 * spread) < gain < 7, (
        f"the leak adds {gain} points, and the methods span {spread}"
    )
    assert_close(changes["top-1"].loc["target", "level"], 100, "top-1 with Target", atol=0.5)
    assert_close(changes["F1"].loc["target", "mean"], 20, "gain in F1 with Target", atol=3)
    assert_close(changes["top-1"].loc["filtered", "level"], 96.8, "top-1 at 0.85", atol=0.05)
    assert_close(narrow["top1"][list(PAPER_WEIGHTINGS)], [96.66, 96.72], "top-1", atol=0.005)
    for scores in (unscaled, narrow):
        gains = scores.loc[list(PAPER_WEIGHTINGS)] - scores.loc["ldr_kl"]
        assert gains.max(axis=None) < 0, f"gains over LDR-KL on unscaled inputs:\n{gains}"
    dropped = [pair.split(" and ")[1].split()[0] for pair in strongest["text"]]
    assert dropped == ["Process", "Torque"], f"the filter at 0.85 drops {dropped}"

# %% [markdown]
# ## Summary
#
# - Read a data set before you model it. These four hold a second label, a revealing order, missing
#   values written as zeros, and a hospital that used other grades.
# - Fit all preprocessing on the training set, and select hyperparameters on validation examples.
#   Target leakage can outweigh the choice of loss.
# - Splits of one data set are correlated. Ten need an interval nearly twice as wide as the usual
#   one, and three cannot support a comparison of many methods.
# - Set every accuracy beside the majority rule's.
# - In our reconstruction the paper's weights lower macro recall or leave it almost unchanged, and
#   validation often prefers a temperature that switches them off. The
#   `prior` reference, which is logit adjustment, raises it at a cost in accuracy.
# - Against the published baseline WLDR-KL leads in mean top-1 on two sets, and no interval shows a gain.
# - The study has limits. It departs from the paper's folds and schedule on the large sets, its filter
#   drops nothing, and heart is too small to separate the losses. [Chapter 12](12_claims.ipynb) carries them into the verdicts.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 11.1 (the majority rule).** The largest of $K$ classes holds a fraction $\pi$ of the test
# set. Find the majority rule's macro recall, precision and F1, counting the precision of a class
# that is never predicted as 0. Compare with Table 11.8.

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# The largest class has recall 1, precision $\pi$ and F1 $2\pi/(1+\pi)$. Every other class has 0 for
# all three. So the macro averages are $1/K$, $\pi/K$ and $2\pi/(K(1+\pi))$. On maintenance they are
# 16.7%, 16.1% and 16.4%, beside an accuracy of 96.6%.
#
# </details>

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise 11.1
for name in DATASETS:
    rule = mean_scores.loc[name, "majority"] / 100
    pi = rule["top1"]
    expected = np.array([pi, 1, 2 * pi / (1 + pi)]) / len(class_counts[name])
    assert_close(rule[MACRO_SCORES], expected, f"the majority rule's macro scores on {name}")

# %% [markdown] tags=["exercise"]
# **Exercise 11.2 (shared test examples).** A fixed classifier is right on each of $n$ examples
# independently, with probability $p$. Two test sets of $m$ examples are drawn independently at
# random. Show that the correlation of the two accuracies is $m/n$.

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# Each accuracy has variance $p(1-p)/m$. Given the two sets, both accuracies have mean $p$, and
# only the examples in both contribute to their covariance, each $p(1-p)/m^2$. An example is in both
# with probability $(m/n)^2$, so we expect $m^2/n$ of them. The covariance is $p(1-p)/n$, and dividing
# by the variance gives $m/n$.
#
# </details>

# %% [markdown] tags=["exercise"]
# **Exercise 11.3 (how many splits?).** Write `compute_half_width`, the half-width of the corrected
# 95% interval for `count` splits whose scores have sample standard deviation `sd`. How much is
# gained by going from 3 splits to 10, and from 10 to 1,000?


# %% tags=["starter"]
def compute_half_width(sd, count, overlap=0.25):
    raise NotImplementedError


# %% tags=["answer"]
def test_compute_half_width(function):
    for scores, overlap in [([1, 2, 6], 0.25), (range(10), 0.25), ([3, 1, 4, 1, 5], 0.5)]:
        sample = pd.DataFrame({"score": scores})
        interval = compute_intervals(sample, overlap=overlap).loc["score"]
        arguments = float(sample["score"].std()), len(sample), overlap
        expected = interval["high"] - interval["mean"]
        assert_close(function(*arguments), expected, f"compute_half_width{arguments}")


check_exercise(test_compute_half_width, compute_half_width)

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# Multiply the square root of (11.2) by the quantile of Student's $t$ with $J-1$ degrees of freedom.
# The half-widths are 3.3, 1.3 and 1.0 times `sd`. The first seven extra splits are worth far more
# than the next 990: beyond about ten, only more examples help much.
#
# </details>


# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise 11.3
def compute_half_width_solution(sd, count, overlap=0.25):
    return stats.t.ppf(0.975, count - 1) * sd * np.sqrt(1 / count + overlap)


check_exercise(test_compute_half_width, compute_half_width_solution)
widths = [compute_half_width_solution(1, count) for count in (3, 10, 1000)]
assert_close(widths, [3.3, 1.3, 1.0], "half-widths for 3, 10 and 1,000 splits", atol=0.05)

# %% [markdown] tags=["exercise"]
# **Exercise 11.4 (batch normalisation with padding).** The study trains many models side by side,
# and pads a short batch. Batch normalisation is the one layer that mixes examples, so it must
# ignore the padding. Write `normalize_masked`. It takes a tensor `z`, shaped (example, channel), and
# a `mask` that is 1 for a real example and 0 for padding. It standardises every example by the mean
# and the (biased) variance of the real ones, adding $10^{-5}$ to the variance. Use no indexing by
# the mask, since each model has its own.


# %% tags=["starter"]
def normalize_masked(z, mask):
    raise NotImplementedError


# %% tags=["answer"]
def test_normalize_masked(function):
    z = torch.tensor(np.random.default_rng(0).normal(size=(12, 3)))
    for count in (12, 9, 4):
        is_real = torch.tensor(np.random.default_rng(count).permutation(12) < count)
        mask, real = is_real.double(), z[is_real]
        statistics = real.mean(0), real.var(0, correction=0)
        expected = torch.nn.functional.batch_norm(z, *statistics)
        assert_close(function(z.clone(), mask), expected, f"result with {count} real examples")


check_exercise(test_normalize_masked, normalize_masked)

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# Turn the mask into weights that sum to 1, and take weighted means.
#
# </details>


# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise 11.4
def normalize_masked_solution(z, mask):
    weights = mask / mask.sum()
    centered = z - weights @ z
    return centered / (weights @ centered**2 + 1e-5).sqrt()


check_exercise(test_normalize_masked, normalize_masked_solution)

# %% [markdown] tags=["exercise"]
# **Exercise 11.5 (selecting on the test set).** The frame `tuning` holds the validation and test
# scores of every grid entry on each split (`replicate`). Write `compute_selected_top1`, which takes
# the rows of one method on heart, selects each split's entry by the largest value in `column` (the first, on
# a tie), and returns their mean test `top1`. Why can selecting by `top1` never look worse than
# selecting by `validation_top1`?


# %% tags=["starter"]
def compute_selected_top1(rows, column):
    raise NotImplementedError


# %% tags=["answer"]
def test_compute_selected_top1(function):
    rows = pd.DataFrame({"replicate": [0, 0, 1, 1], "top1": [0.5, 0.7, 0.8, 0.4]})
    for validation, expected in [
        ([2, 1, 3, 4], 0.45),
        ([2, 1, 4, 3], 0.65),
        ([1, 2, 3, 4], 0.55),
        ([1, 1, 2, 2], 0.65),
    ]:
        actual = function(rows.assign(validation_top1=validation), "validation_top1")
        assert_close(actual, expected, f"mean top1 for validation scores {validation}")
    assert_close(function(rows, "top1"), 0.75, "mean top1 when selecting by top1")


check_exercise(test_compute_selected_top1, compute_selected_top1)

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# Take each split's best row. The largest of 13 test scores is at least as large as any one of
# them, even if all 13 entries are equally good and differ only by luck. The bias grows with the
# grid, so it would favour the methods that have the most entries.
#
# </details>


# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise 11.5
def compute_selected_top1_solution(rows, column):
    return rows.loc[rows.groupby("replicate")[column].idxmax(), "top1"].mean()


check_exercise(test_compute_selected_top1, compute_selected_top1_solution)
for column in ("validation_top1", "top1"):
    score = compute_selected_top1_solution(
        tuning.query("dataset == 'heart' and loss == 'wldr_inverse'"), column
    )
    print(f"WLDR-KL inverse on heart, selected by {column}: {score:.1%}")

# %% [markdown]
# ## Sources
#
# - Li, J. and Lin, G. (2025). Optimization of re-weighted loss function for imbalanced classification under DRO framework. *Application Research of Computers*. Its sections 4.3 and 4.4 describe this study.
# - Matzka, S. (2020). Explainable artificial intelligence for predictive maintenance applications. *International Conference on Artificial Intelligence for Industries*. The maintenance data.
# - Detrano, R., Janosi, A., Steinbrunn, W. et al. (1989). International application of a new probability algorithm for the diagnosis of coronary artery disease. *The American Journal of Cardiology*. The heart data.
# - He, K., Zhang, X., Ren, S. and Sun, J. (2016). Deep residual learning for image recognition. *IEEE Conference on Computer Vision and Pattern Recognition*. Residual blocks.
# - Hu, J., Shen, L. and Sun, G. (2018). Squeeze-and-excitation networks. *IEEE Conference on Computer Vision and Pattern Recognition*. Channel attention.
# - Ioffe, S. and Szegedy, C. (2015). Batch normalization: accelerating deep network training by reducing internal covariate shift. *International Conference on Machine Learning*. Batch normalisation.
# - Nadeau, C. and Bengio, Y. (2003). Inference for the generalization error. *Machine Learning*. The interval for overlapping splits.
# - Menon, A. K., Jayasumana, S., Rawat, A. S., Jain, H., Veit, A. and Kumar, S. (2021). Long-tail learning via logit adjustment. *International Conference on Learning Representations*. Logit adjustment, which the prior reference is.
# - Zhu, D., Ying, Y. and Yang, T. (2023). Label distributionally robust losses for multi-class classification: consistency, robustness and adaptivity. *International Conference on Machine Learning*. LDR-KL, and the grid of temperatures.

# %% [markdown] tags=["navigation"]
# Previous: [10 The simulation study](10_simulation_study.ipynb) · [Contents](SUMMARY.md) · Next: [12 The paper's claims](12_claims.ipynb)
