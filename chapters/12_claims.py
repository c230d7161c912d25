# %% [markdown]
# # 12 The paper's claims
#
# Li and Lin report that weighting the reference toward rare classes gives a moderate gain, which
# grows with the number of classes. Do we see that gain, and do the weights cause it?
#
# **We can reproduce the gain on the simulator, but nearly all of it comes from the baseline, and
# little from the weights.** The public code of LDR-KL normalises its logits, which costs it
# accuracy when there are many classes. WLDR-KL on raw logits beats that baseline, and so does
# LDR-KL on raw logits, with no weights at all. The weights themselves are an offset to the logits
# that favours the *common* classes ([chapter 08](08_what_the_loss_learns.ipynb)). The paper's lemma
# is right. On the real data the tuned loss shows no gain in the scores that the paper claims. Some other
# readings of it do, on the mean (Section 12.7).
#
# Every verdict here is about **our reconstruction**. We have the paper's prose, but not its tables,
# most of its formulas, or its code, so we do not know what the authors ran. They are also more
# modest than a list of claims makes them sound: they say that WLDR-KL wins in most settings and not
# in all, and concede that it is not always best on MAE and MSE. By the end you will be able to turn
# "performs best" into something that data can support or contradict, and to find out whether a
# verdict depends on your own choices.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Imports
import json
import time
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from cvxpy import SolverError
from scipy import stats
from scipy.optimize import minimize

import wldr
from wldr import paths, plots
from wldr.checks import assert_close, check_exercise
from wldr.evaluation import FitConfig, evaluate_methods, resolve_methods
from wldr.studies import (
    PAPER_BASELINES,
    PAPER_WEIGHTINGS,
    POSTERIOR_METHODS,
    SimulationStudy,
    add_book_fits,
    get_overlap,
    load_results,
)
from wldr.training import TrainingConfig

plots.use_style()
torch.set_num_threads(1)
SCORE_NAMES = {"top1": "top-1", "top2": "top-2", "top3": "top-3", "mae": "MAE", "mse": "MSE"}
SCORE_NAMES |= {"macro_f1": "F1", "macro_precision": "precision", "macro_recall": "recall"}
SCORE_NAMES |= {"balanced_accuracy": "balanced accuracy", "recall_rarest": "rarest-class recall"}

# %% [markdown]
# **What to try.** With `use_intervals = False`, Table 12.1 judges by the means alone, as a table
# with its best entries in bold does. With `confidence_level = 0.999`, see which verdicts survive a
# stricter standard. With `kl_weighting = "effective"` and `replicate_count = 8`, repeat the live
# experiment of Section 12.8. The text quotes the default values.

# %% tags=["parameters"]
use_intervals = True  # True, or False to judge each part by its mean alone
confidence_level = 0.95  # of each part's interval: 0.8 to 0.999
kl_weighting = "inverse"  # in Section 12.8: "inverse" or "effective"
replicate_count = 4  # trained live in Section 12.8: an integer, 3 to 20

# %% jupyter={"source_hidden": true} tags=["folded"]
# Validate the parameters
if type(use_intervals) is not bool:
    raise ValueError(f"use_intervals must be True or False, got {use_intervals!r}")
if not 0.8 <= confidence_level <= 0.999:
    raise ValueError(f"confidence_level must be from 0.8 to 0.999, got {confidence_level}")
if kl_weighting not in ("inverse", "effective"):
    raise ValueError(f"kl_weighting must be 'inverse' or 'effective', got {kl_weighting!r}")
if type(replicate_count) is not int or not 3 <= replicate_count <= 20:
    raise ValueError(f"replicate_count must be an integer from 3 to 20, got {replicate_count}")
at_defaults = (use_intervals, confidence_level, kl_weighting, replicate_count) == (
    True, 0.95, "inverse", 4,
)  # fmt: skip

# %% [markdown] index_terms=["standard protocol", "published-baseline protocol"]
# ## 12.1 The verdicts
#
# We judge under two protocols. In the **standard protocol** both LDR-KL and WLDR-KL choose between
# raw and normalised logits by tuning, and $\beta=0.999$. In the **published-baseline protocol**
# LDR-KL always normalises, as in Zhu et al.'s code, while WLDR-KL uses raw logits and $\beta=0.99$.
#
# One rule serves for every claim. We cut the claim into *parts*, such as one score in one setting.
# A part is supported if its interval lies above zero, and contradicted if it lies below. A claim
# takes the verdict of more than half of its parts, and is otherwise undecided. Section 12.2
# explains the intervals.


# %%
def compute_pair_intervals(scores, methods, baselines, overlap=0.0, family_count=1):
    """Return (mean, low, high) of each method minus each baseline, as (3, method, baseline)."""
    values = scores[[*methods, *baselines]].dropna().to_numpy(float)  # (replicate, method)
    gains = values[:, : len(methods), None] - values[:, None, len(methods) :]
    count, tail = len(gains), (1 - confidence_level) / (2 * family_count * gains[0].size)
    width = np.inf  # one split decides nothing
    if count > 1:
        width = stats.t.isf(tail, count - 1) * gains.std(0, ddof=1) * np.sqrt(1 / count + overlap)
    return np.stack([gains.mean(0), gains.mean(0) - width, gains.mean(0) + width])


def compute_lead(*args, **options):
    """Return (mean, low, high) of the best method's score minus the best baseline's."""
    return compute_pair_intervals(*args, **options).min(2).max(1)


def judge_part(mean, low, high):
    low, high = (low, high) if use_intervals else (mean, mean)
    return "supported" if low > 0 else "contradicted" if high < 0 else "undecided"


def judge_claim(outcomes):
    counts = pd.Series(outcomes).value_counts()
    return counts.idxmax() if counts.max() > len(outcomes) / 2 else "undecided"


# %% jupyter={"source_hidden": true} tags=["folded"]
# Load the stored studies, as one frame of (replicate, method) for each setting and score
SETTING, TOP_K, ERRORS = ["classes", "imbalance"], ["top1", "top2", "top3"], ["mae", "mse"]
F1, PRECISION, RECALL = "macro_f1", "macro_precision", "macro_recall"
RATIOS, OVERLAP = SimulationStudy().imbalances, 0.25
SETTINGS = list(product(SimulationStudy().classes, RATIOS))
DATASETS = ["crop", "maintenance", "heart", "diabetes"]


def pivot_scores(fits, keys=SETTING, scores=(*TOP_K, *ERRORS, "recall_rarest")):
    """Errors are negated and accuracies are in points, so that higher is always better."""
    wide = fits.pivot(index=[*keys, "replicate"], columns="loss", values=list(scores))
    return {
        (*key, score): group.dropna(axis=1, how="all") * (-1 if score in ERRORS else 100)
        for score in scores
        for key, group in wide[score].groupby(keys)
    }


simulated = load_results("simulation")
standard_scores = pivot_scores(
    pd.concat([simulated, load_results("simulation", paths.RESULTS / "readings")])
)

# Use only the unseen replicates that are complete: every method in every setting.
published = load_results("simulation", paths.RESULTS / "published_baseline")
fit_counts = published.query("replicate >= 100").groupby("replicate").size()
complete = fit_counts.index[fit_counts == len(SETTINGS) * published["loss"].nunique()]
published = pd.concat([published, simulated[simulated["loss"].isin(PAPER_BASELINES)]])
published = published[published["replicate"].isin(complete)]
published_scores = pivot_scores(published)

REAL_KEYS, REAL_SCORES = ["dataset", "variant", "network"], ["top1", F1, PRECISION, RECALL]
real = [load_results("real").assign(variant="standard"), load_results("real", beside="variants")]
real = pd.concat(real, ignore_index=True)
real_scores = pivot_scores(real, REAL_KEYS, REAL_SCORES)
facts = load_results("real", beside="facts").pivot(index="fact", columns="dataset", values="value")

noise = load_results("noise")
noise = noise[noise["loss"].isin(["ce", "ldr_kl", *PAPER_WEIGHTINGS])]
NOISE_SCORES = {"tuned_top1": "top-1", "tuned_balanced_accuracy": "balanced accuracy"}
noise = noise.groupby(["noise_rate", "loss", "replicate"], as_index=False)[
    list(NOISE_SCORES)
].mean()
noise_scores = {
    key: scores.droplevel(0)
    for key, scores in pivot_scores(noise, ["noise_rate"], NOISE_SCORES).items()
}
print(f"standard protocol: {simulated['replicate'].nunique():,} replicates of each setting")
print(f"published-baseline protocol: {len(complete):,} complete replicates of each setting")


# %% jupyter={"source_hidden": true} tags=["folded"]
# Compute the parts of each claim, as Sections 12.3 to 12.6 define them
def make_exact_part(margin):
    """A part with no sampling error, supported if `margin` is positive."""
    return np.full(3, float(margin))


def compute_tie_part(scores, methods, tolerance, overlap=0.0):
    """The interval of `tolerance` minus the largest difference between two methods."""
    mean, low, high = compute_pair_intervals(scores, methods, methods, overlap).max((1, 2))
    return tolerance - np.array([mean, high, low])


rng = np.random.default_rng(12)
f, q = rng.normal(scale=2, size=(10, 6)), rng.dirichlet(np.ones(6), 10)
u = f - f[:, :1] + 0.1 * (np.arange(6) > 0)


def evaluate_formula(lam):
    return wldr.wldr_kl(torch.tensor(f), torch.zeros(10).long(), q, lam, reduction="none").numpy()


def evaluate_solver(lam):
    try:
        return np.array([wldr.verify.solve_inner_max(a, 0, b, lam).value for a, b in zip(f, q)])
    except SolverError:
        return np.full(10, np.inf)


seconds, values, limit_errors = [], [], []
for evaluate in (evaluate_formula, evaluate_solver):
    limit_errors.append(abs(np.r_[evaluate(1e-9) - u.max(1), evaluate(1e9) - (q * u).sum(1)]).max())
    start_time = time.perf_counter()
    values.append(evaluate(1.0))
    seconds.append(time.perf_counter() - start_time)

duplicate_counts, blank_counts = facts.loc[["duplicate rows", "blank cells"], DATASETS].to_numpy()
shared_parts = {
    "C1": [make_exact_part(1e-6 - abs(values[0] - values[1]).max())],
    "C2": [make_exact_part(solver - formula) for formula, solver in (seconds, limit_errors)],
    "C13a": [make_exact_part(0.5 - count) for count in duplicate_counts],
    "C13b": [
        make_exact_part(1 if (count > 0) == (name == "heart") else -1)
        for name, count in zip(DATASETS, blank_counts)
    ],
}
COUNTS, POSTERIORS = [900, 90, 10], np.array([[0.6, 0.3, 0.1], [0.2, 0.35, 0.45], [0.1, 0.7, 0.2]])


def is_ranked_correctly(eta, **params):
    loss = wldr.make_loss("wldr_kl", COUNTS, reduction="none", **params)
    best = minimize(
        lambda f: eta @ loss(torch.tensor(f).expand(3, 3), torch.arange(3)).numpy(), eta
    )
    return (best.x.argsort() == eta.argsort()).all()


def compute_miss_cost(**params):
    """The loss when an example of the rarest class is taken for the commonest."""
    loss = wldr.make_loss("wldr_kl", COUNTS, **params)
    return loss(torch.tensor([[2.0, 0, 0]]), torch.tensor([2])).item()


def compute_theory_parts(beta):
    weightings = [{"scheme": scheme, "beta": beta} for scheme in ("inverse", "effective")]
    is_consistent = [all(is_ranked_correctly(eta, **w) for eta in POSTERIORS) for w in weightings]
    uniform_cost = compute_miss_cost(scheme="uniform")
    return {
        "C3": [make_exact_part(1 if value else -1) for value in is_consistent],
        "C4a": [make_exact_part(compute_miss_cost(**w) - uniform_cost) for w in weightings],
    }


def compute_leads(scores, keys, methods, baselines=PAPER_BASELINES, **options):
    return np.array([compute_lead(scores[key], methods, baselines, **options) for key in keys])


def compute_recall_parts(scores, methods, baselines=("ldr_kl",)):
    return compute_leads(scores, [(*key, "recall_rarest") for key in SETTINGS], methods, baselines)


def compute_simulation_parts(scores, methods, baselines):
    def get_leads(classes, names=TOP_K, ratios=RATIOS, family_count=1):
        keys = product([classes], ratios, names)
        return compute_leads(scores, keys, methods, baselines, family_count=family_count)

    at_10, at_20 = get_leads(10, family_count=2), get_leads(20, family_count=2)
    error_keys = product([5], RATIOS, ERRORS)
    return {
        "C5a": get_leads(5),
        "C5b": [compute_tie_part(scores[key], [*methods, *baselines], 0.3) for key in error_keys],
        "C6": get_leads(10),
        "C7a": np.minimum(at_20, at_20 - at_10[:, [0, 2, 1]]),  # a lead, and a larger one
        "C7b": get_leads(20, ERRORS, [50, 100]),
    }


REAL_PARTS = {
    "C8": list(product(["crop", "diabetes"], ["standard"], ["resnet"], [F1, RECALL])),
    "C9": list(product(["maintenance"], ["standard"], ["resnet"], ["top1", F1, PRECISION])),
    "C10": list(product(["heart"], ["standard", "hospital"], ["resnet"], [F1, PRECISION, RECALL])),
}
TIE_KEYS = list(product(DATASETS, ["standard"], ["simplenet"], ["top1", F1]))
PAPER_METHODS = [*PAPER_BASELINES, *PAPER_WEIGHTINGS]


def compute_real_leads(keys, methods, baselines=PAPER_BASELINES, scores=real_scores, **options):
    return np.array(
        [compute_lead(scores[k], methods, baselines, get_overlap(k[0]), **options) for k in keys]
    )


def compute_real_parts(methods, baselines):
    parts = {c: compute_real_leads(keys, methods, baselines) for c, keys in REAL_PARTS.items()}
    names = [*methods, *baselines]
    ties = [compute_tie_part(real_scores[k], names, 0.5, get_overlap(k[0])) for k in TIE_KEYS]
    return parts | {"C12": ties}


noise_changes = {
    (rate, score): noise_scores[rate, score] - noise_scores[0, score]
    for score, rate in product(NOISE_SCORES, [0.2, 0.4])
}
standard_parts = {
    **shared_parts,
    **compute_theory_parts(0.999),
    **compute_simulation_parts(standard_scores, PAPER_WEIGHTINGS, PAPER_BASELINES),
    **compute_real_parts(PAPER_WEIGHTINGS, PAPER_BASELINES),
    "C4b": compute_recall_parts(standard_scores, PAPER_WEIGHTINGS),
    "C11": compute_leads(noise_changes, noise_changes, PAPER_WEIGHTINGS, ["ce"], overlap=OVERLAP),
}
RAW_WEIGHTINGS = ["wldr_inverse_raw", "wldr_effective_raw"]
PUBLISHED_BASELINES = [name.replace("ldr_kl", "ldr_kl_normalized") for name in PAPER_BASELINES]
published_parts = {
    **shared_parts,
    **compute_theory_parts(0.99),
    **compute_simulation_parts(published_scores, RAW_WEIGHTINGS, PUBLISHED_BASELINES),
    **compute_real_parts(RAW_WEIGHTINGS, PUBLISHED_BASELINES),
    "C4b": compute_recall_parts(published_scores, ["effective_beta_0.99"], ["uniform_raw"]),
}
parts = {"standard": standard_parts, "published-baseline": published_parts}
outcomes = {
    protocol: {claim: [judge_part(*part) for part in rows] for claim, rows in claims.items()}
    for protocol, claims in parts.items()
}
verdicts = pd.DataFrame(outcomes).map(judge_claim, na_action="ignore").fillna("not run")

# %% [markdown]
# **Table 12.1.** The paper's claims in our words, and the computed verdict under each protocol. The
# division into main claims and asides is ours too.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 12.1
CHAPTERS = ["07_lemma_1", "08_what_the_loss_learns", "10_simulation_study", "11_real_data"]
LINKS = {
    int(stem[:2]): f"[chapter {stem[:2]}]({stem}.ipynb)" for stem in [*CHAPTERS, "13_noisy_labels"]
}
MAIN_CLAIMS = {
    "C1": ("Lemma 1's closed form is right", LINKS[7]),
    "C2": ("It is faster and more stable than solving the inner problem", LINKS[7]),
    "C4a": ("More weight on rare classes penalises their errors more", LINKS[8]),
    "C4b": ("That weight improves their recognition", LINKS[10]),
    "C5a": ("With 5 classes, WLDR-KL has the best top-k", LINKS[10]),
    "C6": ("With 10 classes, it has the best top-k", LINKS[10]),
    "C7a": ("With 20 classes, its lead is larger still", LINKS[10]),
    "C8": ("On crop and diabetes, it stands out in F1 and recall", LINKS[11]),
    "C9": ("On maintenance, it has the best top-1, F1 and precision", LINKS[11]),
    "C10": ("On heart, it has the best F1, precision and recall", LINKS[11]),
}
ASIDES = {
    "C3": ("The loss accords with Zhu et al.'s theory: it is top-k consistent", LINKS[8]),
    "C5b": ("With 5 classes, MAE and MSE differ by under 0.3 between losses", LINKS[10]),
    "C7b": ("With 20 classes and high ratios, its MAE and MSE are the best", LINKS[10]),
    "C11": ("It copes with wrong labels", LINKS[13]),
    "C12": ("On the real sets, a simple network scores the same under every loss", LINKS[11]),
    "C13a": ("The real sets have no duplicates", LINKS[11]),
    "C13b": ("Only heart has missing values", LINKS[11]),
}
rows = []
for heading, claims in {"**Main claims**": MAIN_CLAIMS, "**Asides**": ASIDES}.items():
    rows.append(["", heading, "", "", ""])
    rows += [[name, text, *verdicts.loc[name], link] for name, (text, link) in claims.items()]
plots.show_table(pd.DataFrame(rows, columns=["", "claim", *verdicts, "evidence"]).set_index(""))

# %% [markdown]
# The paper has no experiment with label noise, so the published-baseline protocol has none either.
#
# The protocol decides the simulation's verdicts. Against LDR-KL as published, **all three are supported**:
# WLDR-KL has the best top-$k$ with 5 and with 10 classes, and a larger lead with 20. Against an LDR-KL that may
# use raw logits, all three are contradicted. What these verdicts do not say is that the weights earn the lead.
#
# The three claims about the real data are undecided, but not for want of a pattern: WLDR-KL is behind on
# the mean in every part, under both protocols. Section 12.5 says what the intervals do exclude.

# %% [markdown] index_terms=["lead over the best baseline", "simultaneous confidence intervals"]
# ## 12.2 An interval for the lead over the best baseline
#
# "WLDR-KL is best" compares two weightings with eight baselines. Write $\mu_a$ for the expected score
# of weighting $a$, $\nu_b$ for that of baseline $b$, and $d_{ab}=\mu_a-\nu_b$. The **lead over the
# best baseline** is
#
# $$
# \Delta=\max_a\mu_a-\max_b\nu_b=\max_a\min_b d_{ab}. \tag{12.1}
# $$
#
# It is tempting to pick the two best means and give their usual interval, but that ignores the
# picking. We start instead from **simultaneous confidence intervals** for all sixteen differences:
# intervals that hold together with the stated probability. [Proposition 10.1](10_simulation_study.ipynb#cell-id=proposition-10-1) gives them, and
# [Proposition 11.1](11_real_data.ipynb#cell-id=proposition-11-1) widens them where splits overlap.

# %% [markdown]
# > **Proposition 12.1 (an interval for the lead).** If $l_{ab}\le d_{ab}\le h_{ab}$ for all $a$ and $b$
# > with probability at least $1-\alpha$, then $\max_a\min_b l_{ab}\le\Delta\le\max_a\min_b h_{ab}$ with
# > probability at least $1-\alpha$.
#
# *Proof.* A minimum or a maximum cannot fall when one of its arguments rises. So whenever all the
# inequalities for $d_{ab}$ hold, they still hold after taking $\min_b$ and then $\max_a$ of each side.
# By (12.1) the middle term is then $\Delta$. $\blacksquare$
#
# That is `compute_lead`. We try it where the answer is known: on ten methods with normal scores, of
# which the first leads by −1, 0 or 1, and the second is behind it.

# %% tags=["check"]
# Check of Proposition 12.1: simulate studies with a known lead, and count the intervals that miss.
for true_lead in (-1, 0, 1):
    means = [true_lead, true_lead - 0.5, *np.zeros(8)]
    studies = [pd.DataFrame(rng.normal(means, size=(50, 10))) for _ in range(100)]
    _, low, high = np.transpose([compute_lead(study, [0, 1], range(2, 10)) for study in studies])
    coverage = ((low <= true_lead) & (true_lead <= high)).mean()
    print(
        f"lead {true_lead:+}: covered {coverage:.0%}, for a nominal {confidence_level:.1%}; "
        f"above zero {(low > 0).mean():.0%}, below zero {(high < 0).mean():.0%}"
    )
    assert coverage >= confidence_level - 0.03, f"coverage is {coverage} at a lead of {true_lead}"
    detected = (low > 0 if true_lead > 0 else high < 0).mean()
    assert not true_lead or detected > 0.2, f"a lead of {true_lead} is detected in {detected:.0%}"

# %% [markdown]
# The rule treats both directions alike, but the claim does not: to be best one must beat every
# baseline, and to fail one need only lose to one. So a true lead is a little harder to detect than
# an equal deficit. That is why we ask only for a majority of the parts, which is also the authors'
# own "in most settings", and why Section 12.4 gives the bare means too. Each part has its own
# confidence level; we do not correct across the parts of a claim.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 12.1
OUTCOME_COLORS = {"supported": plots.BLUE, "undecided": "0.82", "contradicted": plots.RED}
claim_names = [*MAIN_CLAIMS, *ASIDES]
fig, axes = plt.subplots(1, 2, figsize=(7.6, 4.6), sharey=True)
for ax, (protocol, claims) in zip(axes, outcomes.items()):
    for index, claim in enumerate(claim_names):
        if claim not in claims:
            ax.text(1, index, "not run", va="center", color=plots.GRAY, size=8.5)
            continue
        left = 0
        for outcome, color in OUTCOME_COLORS.items():
            count = claims[claim].count(outcome)
            width = 100 * count / len(claims[claim])
            bar = ax.barh(
                index, width, 0.8, left, color=color, label=outcome if index == 0 else None
            )
            text_color = "k" if outcome == "undecided" else "w"
            ax.bar_label(bar, [count or ""], label_type="center", color=text_color, size=8)
            left += width
    ax.axhline(len(MAIN_CLAIMS) - 0.5, color="k", linewidth=0.8)
    ax.set(title=f"{protocol} protocol", xlabel="parts of the claim, %", xlim=(0, 100))
axes[0].set(yticks=range(len(claim_names)), yticklabels=claim_names, ylabel="claim")
axes[0].set_ylim(len(claim_names) - 0.5, -0.5)
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
plots.show("For each claim and protocol, the parts that are supported, undecided and contradicted.")

# %% [markdown]
# **Figure 12.1.** The parts behind Table 12.1, with their counts. The main claims are above the
# line, and the asides below it.

# %% [markdown]
# ## 12.3 The mathematics: C1 to C4
#
# C1 has one part: agreement with a convex solver to $10^{-6}$ on ten random problems.
# [Chapter 07](07_lemma_1.ipynb) has the proof, and many more problems. C2 has two: less time on the
# same problems, and a smaller error than the solver's at $\lambda=10^{-9}$ and $10^{9}$, where the
# answer is known to be $\max_ku_k$ and $\langle q,u\rangle$ to eight digits. Both claims are supported.
# The stability is that of the formula as the package evaluates it: typed in literally, it overflows at
# small $\lambda$.
#
# We read C3 as top-$k$ consistency, the main result of Zhu et al.: the logits that minimise the
# expected loss rank the classes as the posterior does. There is a part for each weighting, and one
# wrongly ranked posterior contradicts it. C4a also has a part for each weighting. It asks whether an
# example of the rarest class that is taken for the commonest costs more than under a uniform
# reference. Here are both, for class counts of 900, 90 and 10.

# %%
for scheme in ("uniform", "inverse", "effective"):
    correct_count = sum(is_ranked_correctly(eta, scheme=scheme) for eta in POSTERIORS)
    cost = compute_miss_cost(scheme=scheme)
    print(
        f"{scheme:>9}: ranks {correct_count} of 3 posteriors correctly; the error costs {cost:.2f}"
    )

# %% [markdown]
# Both are contradicted, for the one reason that [Corollary 8.2](08_what_the_loss_learns.ipynb#cell-id=corollary-8-2) gives: the reference is an offset to
# the logits. The paper's weights make the missed rare example *cheaper*. [Proposition 8.5](08_what_the_loss_learns.ipynb#cell-id=proposition-8-5) shows that
# consistency returns if we predict by `posterior` instead of by the logits.
#
# C4b asks, in each of the 15 simulated settings, whether the weights raise the recall of the rarest
# class above that of the same loss without them. Under the standard protocol that loss is the tuned
# LDR-KL. Under the published-baseline protocol it must be LDR-KL on raw logits, or we would credit the
# weights with the effect of normalisation; we compare it with `effective`, both at $\lambda=1$.

# %% [markdown]
# ## 12.4 The simulation: C5 to C7
#
# C5a, C6 and C7a have a part for each of top-1, top-2 and top-3 at each of five ratios. A part of C7a
# needs both a lead with 20 classes, and a larger one than with 10. C7b has a part for each error at
# ratios 50 and 100, and C5b one for the largest difference in each error at each ratio. We begin with
# the standard of a paper's table, which marks the best mean and gives no interval.


# %%
def count_best_means(scores, methods, baselines):
    """Count, for each score, the settings in which one of `methods` has the best mean."""
    keys = list(product(SETTINGS, [*TOP_K, *ERRORS]))
    leads = compute_leads(
        scores, [(*setting, score) for setting, score in keys], methods, baselines
    )
    return (leads[:, 0] > 0).reshape(len(SETTINGS), -1).sum(0)


best_counts = {
    "standard": count_best_means(standard_scores, PAPER_WEIGHTINGS, PAPER_BASELINES),
    "published-baseline": count_best_means(published_scores, RAW_WEIGHTINGS, PUBLISHED_BASELINES),
    "published-baseline, with LDR-KL on raw logits in place of WLDR-KL": count_best_means(
        published_scores, ["ldr_kl"], PUBLISHED_BASELINES
    ),
}

# %% [markdown]
# **Table 12.2.** The number of settings, out of 15, in which WLDR-KL has a better mean than all
# eight baselines. The last row is the same count for the loss without weights.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 12.2
best_table = pd.DataFrame(best_counts, [*TOP_K, *ERRORS]).T.rename(columns=SCORE_NAMES)
plots.show_table(best_table.rename_axis("protocol"))

# %% [markdown] index_terms=["confounding", "ablation"]
# Under the standard protocol WLDR-KL never has the best top-$k$. Under the published-baseline
# protocol it has the best in most of the comparisons, **which is the paper's result**. But so does the loss
# without weights, in the last row. Under that protocol WLDR-KL differs from its baseline in two
# ways, the weights and the normalisation. This is **confounding**: the
# comparison cannot say which of the two earns the lead. An **ablation** separates them, by removing
# one at a time. The standard protocol's LDR-KL selects raw logits in all 15 settings, so it is the
# method in between, and the lead is exactly the sum of two paired differences.

# %%
CONTRASTS = {
    "lead of WLDR-KL over the published baseline": ("wldr_effective_raw", "ldr_kl_normalized"),
    "from raw logits": ("ldr_kl", "ldr_kl_normalized"),
    "from the weights": ("wldr_effective_raw", "ldr_kl"),
}
# One row for each number of classes and replicate, averaged over the five ratios.
levels = 100 * published.pivot_table(["top1", "top3"], ["classes", "replicate"], "loss").stack(0)
levels = levels.rename_axis(["classes", "replicate", "score"])
ablation = pd.DataFrame({name: levels[a] - levels[b] for name, (a, b) in CONTRASTS.items()})


# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 12.2
def compute_error_bar(values):
    return stats.t.interval(0.95, len(values) - 1, values.mean(), stats.sem(values))


fig, axes = plt.subplots(1, 2, figsize=(7.6, 3.4))
for ax, (score, rows) in zip(axes, ablation.groupby("score")):
    sns.barplot(
        rows.reset_index("classes").melt("classes", var_name="contrast"),
        x="classes", y="value", hue="contrast", palette=[plots.GRAY, plots.GREEN, plots.ORANGE],
        saturation=1, errorbar=compute_error_bar, err_kws={"linewidth": 1}, ax=ax,
    )  # fmt: skip
    ax.get_legend().remove()
    ax.axhline(0, color="k", linewidth=0.8)
    ax.set(xlabel="number of classes", ylabel=f"difference in {SCORE_NAMES[score]}, points")
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
plots.show("The lead of WLDR-KL is largest with 20 classes. Raw logits supply nearly all of it.")

# %% [markdown] index_terms=["post hoc analysis"]
# **Figure 12.2.** The lead of the `effective` weighting under the published-baseline protocol, and
# its two parts, with paired 95% intervals. The lead is largest with 20 classes, as the paper says.
# Raw logits supply nearly all of it. Every method here has its $\lambda$ tuned, and the weights add
# less than a tenth of a point. With $\lambda$ held at 1 they add 0.09 points of top-1 with 20
# classes, and that interval excludes zero ([Table 10.8](10_simulation_study.ipynb#cell-id=table-10-8)). At $\beta=0.99$ the weights are nearly
# uniform over all classes of a few hundred examples or more, which limits their effect. That ablation is of top-$k$ only. **In MAE and MSE the weights do earn
# something:** with them the loss has the best mean in 15 and 13 settings, and without them in 10 and 9.
# [Chapter 10](10_simulation_study.ipynb) has the full tables, and a finer decomposition.
#
# The published-baseline protocol began as a **post hoc analysis**, one chosen after seeing results: we
# found it by searching on replicates 0 to 99. It was then [fixed in writing](../docs/protocols.md),
# and we score it on replicates 100 to 999 only. It shows one way in which the paper's result can
# arise from a correct program and a baseline taken as published. It does not show that it arose so.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
assert_close(complete, np.arange(100, 1000), "replicates of the published-baseline protocol")
if at_defaults:
    for claim in ("C1", "C2", "C13b"):
        assert set(verdicts.loc[claim]) == {"supported"}, f"{claim}: {verdicts.loc[claim]}"
    for claim in ("C3", "C4a", "C13a"):
        assert set(verdicts.loc[claim]) == {"contradicted"}, f"{claim}: {verdicts.loc[claim]}"
    top_k_counts = best_table.iloc[:, :3].sum(axis=1).tolist()
    assert top_k_counts[0] == 0 and min(top_k_counts[1:]) > 45 / 2, f"best means:\n{best_table}"
    selected = simulated.loc[simulated["loss"] == "ldr_kl", "params"].unique()
    assert not any(json.loads(params)["normalize"] for params in selected), f"LDR-KL: {selected}"
    for score, rows in ablation.groupby("score"):
        lead, from_logits, from_weights = rows.groupby("classes").mean().to_numpy().T
        assert lead.argmax() == 2 and lead[2] > 0.5, f"leads in {score} for each K: {lead}"
        assert from_logits[2] > 0.9 * lead[2], f"raw logits give {from_logits} of {lead}"
        assert from_weights.max() < 0.1, f"the weights add {from_weights} to {score}"
    weights_gain = (levels["effective_beta_0.99"] - levels["uniform_raw"]).loc[20, :, "top1"]
    assert_close(weights_gain.mean(), 0.09, "effect of the weights at lam=1, K=20", atol=0.005)
    for claim, expected in dict.fromkeys(["C5a", "C6", "C7a"], "supported").items():
        actual = verdicts.loc[claim].tolist()
        assert actual == ["contradicted", expected], f"verdicts on {claim}: {actual}"
    assert_close(best_table.iloc[1:, 3:], [[15, 13], [10, 9]], "best means in MAE and MSE")

# %% [markdown]
# ## 12.5 The real data: C8 to C10, C12 and C13
#
# Each score on each data set is a part. Heart is judged twice, without and with the column that
# names the hospital, which the paper probably kept.

# %%
real_keys = [(claim, *key) for claim, keys in REAL_PARTS.items() for key in keys]
real_leads = {
    protocol: pd.DataFrame(
        np.concatenate([claims[claim] for claim in REAL_PARTS]),
        pd.MultiIndex.from_tuples(real_keys),
        ["lead", "low", "high"],
    )
    for protocol, claims in parts.items()
}
real_leads = pd.concat(real_leads, axis=1)

# %% [markdown]
# **Table 12.3.** The lead of the better weighting over the best of the eight baselines, in points,
# with its interval, under each protocol.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 12.3
labels = [
    (claim, dataset + ", with hospital" * (variant == "hospital"), SCORE_NAMES[score])
    for claim, dataset, variant, _, score in real_keys
]
table = real_leads.set_axis(pd.MultiIndex.from_tuples(labels, names=["claim", "data set", "score"]))
table.columns = [f"{protocol.removesuffix('-baseline')}: {column}" for protocol, column in table]
plots.show_table(table)

# %% [markdown]
# *C8.* On the two large sets the paper's loss is within about half a point of the best baseline. The rule
# asks only whether it is ahead, and decides that for just two parts: under the published-baseline protocol it
# is behind on crop. But the claim is that it *stands out*, and every interval
# excludes a lead of half a point. Remember that we departed from the paper's folds and schedule there.
#
# *C9.* On maintenance WLDR-KL is about a fifth of a point behind in top-1, and the intervals exclude a lead
# of a tenth. It is about three points behind in F1. But two of the classes have under ten test examples,
# which leaves the macro scores too uncertain for a verdict. Our correlation filter also drops nothing,
# where the paper's may have dropped two columns.

# %%
test_counts = facts.loc[facts.index.str.startswith("class "), "maintenance"].dropna() // 5
filtered_top1 = real_scores["maintenance", "filtered_unscaled", "resnet", "top1"].mean()
maintenance_top1 = real_scores["maintenance", "standard", "resnet", "top1"].mean()
accuracies = {
    "the paper's WLDR-KL (stated)": 96.6767,
    "the majority rule": 100 * test_counts.max() / test_counts.sum(),
    **maintenance_top1[[*PAPER_WEIGHTINGS, "ldr_kl"]].rename(plots.LABELS),
    **filtered_top1[[*PAPER_WEIGHTINGS, "ldr_kl"]]
    .rename(plots.LABELS)
    .add_suffix(", filtered and unscaled"),
}
for name, accuracy in accuracies.items():
    print(f"{accuracy:.4f}%  {name}")

# %% [markdown]
# The paper's figure is 0.08 of a point above never predicting a failure. It equals $9658/9990$, which
# five evaluations of a 1,998-example test set would give with eight more correct answers in all than
# the majority rule. That this is how it arose is our inference. Our networks do over a point and a half
# better, until the filter is lowered to 0.85 and the inputs are left unscaled ([Table 11.15](11_real_data.ipynb#cell-id=table-11-15)). Then the two weightings are within
# a tenth of a point of the paper's figure. That suggests, and does not show, that the paper's inputs were
# like those. LDR-KL is still ahead on them.
#
# *C10.* On heart the weightings trail by two to eight points. Yet with 182 test patients and sixteen
# comparisons, the intervals are wider still, and more splits would hardly narrow them ([Exercise 11.3](11_real_data.ipynb#cell-id=exercise-11-3)).
# The deficit also depends on the temperature, which the paper's rule selects for top-1 and not for these
# scores. The stored grid shows what each temperature would have scored.

# %%
# Treat each grid entry as a method of its own.
grid = load_results("real", beside="grid").query("loss in @PAPER_WEIGHTINGS")
entries = sorted(grid["params"].unique())
fixed_fits = pd.concat([real, grid.assign(loss=grid["loss"] + grid["params"])], ignore_index=True)
fixed_real_scores = pivot_scores(fixed_fits, REAL_KEYS, REAL_SCORES)

heart_leads = []
for key, entry in product(REAL_PARTS["C10"], entries):
    methods = [name + entry for name in PAPER_WEIGHTINGS]
    lead = compute_lead(fixed_real_scores[key], methods, PAPER_BASELINES)[0]
    heart_leads.append({"variant": key[1], "score": key[3], "lead": lead, **json.loads(entry)})
heart_leads = pd.DataFrame(heart_leads).query("not normalize")

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 12.3
fig, axes = plt.subplots(1, 2, figsize=(7.6, 3.1), sharey=True)
titles = {"standard": "heart", "hospital": "heart, with the hospital"}
score_colors = {F1: plots.BLUE, PRECISION: plots.PURPLE, RECALL: plots.GREEN}
for ax, (variant, title) in zip(axes, titles.items()):
    rows = heart_leads[heart_leads["variant"] == variant]
    sns.lineplot(
        rows, x="lam", y="lead", hue="score", palette=score_colors, marker="o", legend=False, ax=ax
    )
    for row in rows[rows["lam"] == 1000].itertuples():
        ax.text(1700, row.lead, SCORE_NAMES[row.score], color=score_colors[row.score], va="center")
    ax.axhline(0, color="k", linewidth=0.8)
    ax.set(xscale="log", xlim=(0.0005, 90_000), title=title, xlabel="temperature λ, fixed")
    ax.set_xticks([0.001, 0.1, 10, 1000], ["0.001", "0.1", "10", "1,000"])
    ax.set_ylabel("lead over the best baseline, points")
    ax.minorticks_off()
plots.show("On heart the lead of WLDR-KL is near zero at temperature 0.001, and falls as it rises.")

# %% [markdown] index_terms=["sensitivity analysis", "equivalence test"]
# **Figure 12.3.** The mean lead of the better weighting at each temperature, on raw logits. This is a
# **sensitivity analysis**: we vary one of our own choices, and watch the verdict.
#
# At $\lambda=0.001$, without the hospital, **WLDR-KL has the best mean F1, precision and recall, exactly as
# C10 says**. We may not pick that temperature now, having seen the test scores, but the authors' grid may
# have held only small ones. It says nothing for the weights, which that temperature switches off: LDR-KL
# there is within half a point of both weightings in F1 and recall.
#
# *C12* says that the losses tie. A failure to find a difference does not show that, so we use an
# **equivalence test**: a part is supported if the largest difference between two of the paper's ten
# methods is shown to be under half a point, and contradicted if it is shown to be over. There is a
# part for SimpleNet's top-1 and F1 on each set.

# %%
ties = {}
for dataset in DATASETS:
    top1, f1 = (
        real_scores[dataset, "standard", "simplenet", s][PAPER_METHODS] for s in ("top1", F1)
    )
    ties[dataset] = {
        "methods with identical scores": top1.mean().round(8).value_counts().max(),
        "range of top-1": np.ptp(top1.mean()),
        "range of F1": np.ptp(f1.mean()),
    }

# %% [markdown]
# **Table 12.4.** SimpleNet under the paper's ten methods: the size of the largest group with the same
# mean top-1, and the range of the means, in points.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 12.4
tie_table = pd.DataFrame.from_dict(ties, orient="index").rename_axis("data set")
plots.show_table(tie_table)

# %% [markdown]
# The authors saw something real. On maintenance and on diabetes three of the ten methods (RLL, and MAE and RCE, which are one
# loss up to a factor) do score identically, because they collapse to the majority rule, and on every set the range of top-1 is under two
# points. But the other methods escape, and F1 shows it. No part of C12 is supported. Four of its eight parts are
# contradicted under the standard protocol, and five under the other. The fifth part, on heart, is at the very
# edge of its interval, so the two verdicts differ by less than they seem to.
#
# *C13* has a part for each set, counted from the files ([Table 11.1](11_real_data.ipynb#cell-id=table-11-1)). Only heart has missing values,
# and only maintenance has no duplicates. Identical examples are to be expected in a survey with coarse
# answers, so they need not be errors, and nothing in the paper's argument depends on them.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    leads, limits = (real_leads.xs(name, axis=1, level=1).sort_index() for name in ("lead", "high"))
    assert leads.max(axis=None) < 0, f"expected a deficit in every part:\n{leads}"
    for claim in REAL_PARTS:
        assert set(verdicts.loc[claim]) == {"undecided"}, f"{claim}: {verdicts.loc[claim]}"
    assert_close(leads.loc["C8"], 0, "leads on the large sets", atol=0.6)
    assert limits.loc["C8"].max(axis=None) < 0.5, f"upper limits of C8:\n{limits}"
    on_maintenance = ("C9", "maintenance", "standard", "resnet")
    assert_close(leads.loc[*on_maintenance, "top1"], -0.2, "lead in top-1", atol=0.05)
    assert_close(leads.loc[*on_maintenance, F1], -3, "lead in F1", atol=0.5)
    assert limits.loc[*on_maintenance, "top1"].max() < 0.1, f"upper limits of C9:\n{limits}"
    assert_close((test_counts < 10).sum(), 2, "classes with under ten test examples")
    assert_close(leads.loc["C10"], -5.3, "leads on heart", atol=3.1)
    heart_counts = facts.loc[facts.index.str.startswith("class "), "heart"].dropna() // 5
    assert_close(heart_counts.sum(), 182, "test patients of heart")
    paper_accuracy, majority_accuracy, *ours = accuracies.values()
    assert_close(paper_accuracy - majority_accuracy, 0.08, "lead over the majority", atol=0.005)
    assert min(ours[:3]) > paper_accuracy + 1.5, f"top-1 with every column: {ours[:3]}"
    assert_close(ours[3:5], paper_accuracy, "top-1, filtered and unscaled", atol=0.1)
    assert ours[5] > max(ours[3:5]), f"expected LDR-KL to lead on unscaled inputs: {ours[3:]}"
    assert_close([test_counts.sum(), 5 * test_counts.max() + 8], [1998, 9658], "test counts")
    at_smallest = heart_leads[heart_leads["lam"] == 0.001]
    assert_close(at_smallest["lead"] > 0, [1, 1, 1, 0, 0, 0], "parts of C10 led at lam=0.001")
    heart_grid = load_results("real", beside="grid").query(
        "dataset == 'heart' and network == 'resnet' and params == @entries[0]"
    )
    heart_means = 100 * heart_grid.pivot_table([F1, RECALL], "loss", "variant")
    gains = heart_means.loc[list(PAPER_WEIGHTINGS)] - heart_means.loc["ldr_kl"]
    assert_close(gains, 0, f"gains over LDR-KL at {entries[0]}", atol=0.5)
    for dataset in ("maintenance", "diabetes"):
        majority_fits = real.query("dataset == @dataset and loss == 'majority'")
        means = real_scores[dataset, "standard", "simplenet", "top1"][PAPER_METHODS].mean()
        collapsed_count = (abs(means - 100 * majority_fits["top1"].mean()) < 1e-4).sum()
        assert_close(collapsed_count, 3, f"methods at the majority rule's top-1 on {dataset}")
    part_counts = [[claims["C12"].count(x) for x in OUTCOME_COLORS] for claims in outcomes.values()]
    assert_close(part_counts, [[0, 4, 4], [0, 3, 5]], "outcomes of the parts of C12")
    assert tie_table["range of top-1"].max() < 2, f"expected ranges under 2:\n{tie_table}"

# %% [markdown] index_terms=["difference in differences"]
# ## 12.6 Label noise: C11
#
# The paper motivates its loss by wrong labels, but runs no experiment with them;
# [chapter 13](13_noisy_labels.ipynb) does. To ask whether WLDR-KL beats cross-entropy under noise
# would count its deficit on clean labels a second time. So we use a **difference in differences**: does
# its score *fall less* than cross-entropy's when noise is added? There is a part for each of two scores
# at each of two rates, averaged over the data sets and kinds of noise, with each method tuned for the
# score in question.

# %%
for ((rate, score), changes), outcome in zip(noise_changes.items(), outcomes["standard"]["C11"]):
    falls = -changes.mean()[[*PAPER_WEIGHTINGS, "ce"]]
    text = "inverse {:.1f}, effective {:.1f}, cross-entropy {:.1f}".format(*falls)
    print(f"fall in {NOISE_SCORES[score]} at {rate:.0%} noise: {text} ({outcome})")

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure 12.4
fig, axes = plt.subplots(1, 2, figsize=(7.6, 3))
for ax, (score, name) in zip(axes, NOISE_SCORES.items()):
    for loss, rows in noise.groupby("loss"):
        sns.lineplot(
            x=rows["noise_rate"], y=100 * rows[score], errorbar=None, legend=False, ax=ax,
            markeredgecolor=plots.COLORS[loss], **plots.look(loss),
        )  # fmt: skip
    ax.set(xlabel="noise rate", ylabel=f"{name}, %", xticks=[0, 0.2, 0.4])
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
plots.show("Top-1 and balanced accuracy of four methods as the noise rate rises from 0 to 0.4.")

# %% [markdown]
# **Figure 12.4.** Means over the noise study. From clean labels to 40% noise, the balanced accuracy of
# the paper's weightings falls by 6.5 and 7.3 points, against cross-entropy's 8.8. That is in the
# claim's favour. Their top-1 falls a little more than cross-entropy's, and the rule leaves the claim
# undecided. They also start lower, so they have less to lose, and at no rate do they pass cross-entropy.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    falls = {
        score: -noise_changes[0.4, score].mean()[[*PAPER_WEIGHTINGS, "ce"]]
        for score in NOISE_SCORES
    }
    assert_close(falls["tuned_balanced_accuracy"], [6.5, 7.3, 8.8], "falls", atol=0.05)
    assert falls["tuned_top1"].idxmin() == "ce", f"falls in top-1: {falls['tuned_top1']}"
    assert verdicts.loc["C11", "standard"] == "undecided", f"C11: {outcomes['standard']['C11']}"
    leads = compute_leads(noise_scores, noise_scores, PAPER_WEIGHTINGS, ["ce"])[:, 0]
    assert (leads < 0).all(), f"expected no lead over cross-entropy, got {leads}"

# %% [markdown] index_terms=["cost-sensitive learning"]
# ## 12.7 Other readings of the loss
#
# The published-baseline protocol reads the *baseline* differently. We may also have rebuilt the wrong
# *loss*. So we put each of these in place of the paper's two weightings, against the standard baselines:
#
# - each of the temperatures 0.1, 1 and 10, on raw and on normalised logits, without tuning;
# - a margin of 1 instead of 0.1, or `effective` with $\beta=0.99$ or $0.9999$;
# - the weights multiplying each example's LDR-KL loss, which is ordinary **cost-sensitive learning**;
# - the weights $w$, which sum to 1, multiplying the KL penalty of LDR-KL, so that an example of class $y$
#   has the temperature $\lambda_y=Kw_y$;
# - predicting by `posterior`, which takes the offset out again.
#
# On the simulator the first kind is read from the 16 tuning replicates, against the five baselines that
# have a grid. Those were tuned on the same replicates, which favours them a little. The next three kinds have
# 100 replicates at $\lambda=1$, and the last has 1,000. On crop and diabetes most fixed temperatures have
# one split, so there they can be ahead but not supported.

# %%
tuning = load_results("simulation", beside="tuning")
selected_params = simulated[[*SETTING, "loss", "params"]].drop_duplicates()
tuned_baselines = tuning.merge(selected_params).query("loss in @PAPER_BASELINES")
fixed_fits = tuning.query("loss in @PAPER_WEIGHTINGS").assign(
    loss=lambda t: t["loss"] + t["params"]
)
tuning_scores = pivot_scores(pd.concat([tuned_baselines, fixed_fits]))
# The ten parts of C8 to C10 without the hospital, on which not every reading was run.
TEN_PARTS = [key for keys in REAL_PARTS.values() for key in keys if key[1] == "standard"]


def compute_reading_leads(methods, scores=standard_scores, baselines=PAPER_BASELINES):
    top_k_keys = [(*setting, score) for setting in SETTINGS for score in TOP_K]
    return {
        "rarest recall": compute_recall_parts(scores, methods),
        "top-k": compute_leads(scores, top_k_keys, methods, baselines),
        "real data": compute_real_leads(TEN_PARTS, methods, scores=fixed_real_scores),
    }


readings = {"as rebuilt": compute_reading_leads(PAPER_WEIGHTINGS)}
for entry in sorted(tuning.loc[tuning["loss"] == "wldr_inverse", "params"].unique()):
    params = json.loads(entry)
    name = f"λ = {params['lam']:g}, {'normalised' if params['normalize'] else 'raw'} logits"
    methods = [weighting + entry for weighting in PAPER_WEIGHTINGS]
    readings[name] = compute_reading_leads(methods, tuning_scores, tuned_baselines["loss"].unique())
for name, methods in {
    "margin 1": ["inverse_margin_1", "effective_margin_1"],
    "β = 0.99 or 0.9999": ["effective_beta_0.99", "effective_beta_0.9999"],
    "weights on the loss": ["rows_inverse", "rows_effective"],
    "weights on the KL term": ["kl_term_inverse", "kl_term_effective"],
    "predicting by posterior": POSTERIOR_METHODS,
}.items():
    readings[name] = compute_reading_leads(methods)

# %% [markdown]
# **Table 12.5.** Under each reading, the number of parts that are *ahead* on the mean, and the number
# *supported* by the rule. There are 15 parts for the rarest class's recall against LDR-KL (C4b), 45
# for top-$k$ on the simulator (C5 to C7), and 10 on the real data (C8 to C10).

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 12.5
rows = {name: {} for name in readings}
for name, groups in readings.items():
    for group, leads in groups.items():
        rows[name][f"{group}: ahead"] = (leads[:, 0] > 0).sum()
        rows[name][f"{group}: supported"] = [judge_part(*part) for part in leads].count("supported")
reading_table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("reading")
plots.show_table(reading_table)

# %% [markdown]
# **Weights on the loss are the authors' best case on the real data.** They raise the rarest class's
# recall in all 15 simulated settings, which is C4b. They have the best mean on all seven scores
# of C8 and C10, and lead in recall on crop and diabetes by more than ten points, which is what "stands
# out" describes. If the authors' program weights examples, those results are to be expected. But their
# prose puts the weights in the reference, and this reading loses on top-$k$. The lead in recall comes with the
# `inverse` weights, which cost over twenty points of top-1 there, and on maintenance both weightings fall below
# the paper's 96.6767%. So it cannot also explain the simulation, or C9.
#
# **Predicting by `posterior` is their best case for the loss as we rebuilt it.** It has the best mean on all three
# scores of C10, though no interval excludes zero, and it is the only reading with supported parts in top-$k$.
# Weights on the KL term lead on the same three scores, and satisfy C4b; Section 12.8 looks at them more closely.
# The table omits the temperature of 0.001, which leads on them too (Figure 12.3), because the simulator's grid lacks it.
#
# Three readings ever get ahead on the simulator's top-$k$, and by under a quarter of a point: those first two,
# and $\beta=0.99$. Predicting by `posterior` undoes the offset, and $\beta=0.99$ weakens it. Both raise the rarest
# class's recall above the tuned LDR-KL's in some settings, but never exceed plain cross-entropy's by as much as
# one point.
# Remember, too, that with so many readings some parts will be ahead by chance (Exercise 12.2).

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    on_loss = readings["weights on the loss"]
    assert_close(on_loss["rarest recall"][:, 1] > 0, 1, "C4b's parts with weights on the loss")
    leads = on_loss["real data"][:, 0]
    assert_close((np.delete(leads, [4, 5, 6]) > 0).sum(), 7, "scores of C8 and C10 that it leads")
    assert leads[[1, 3]].min() > 10, f"leads in recall on crop and diabetes: {leads[[1, 3]]}"
    assert (on_loss["top-k"][:, 2] < 0).mean() > 0.5, f"top-k leads: {on_loss['top-k']}"
    for methods in (["effective_beta_0.99", "effective_beta_0.9999"], POSTERIOR_METHODS):
        leads = compute_recall_parts(standard_scores, methods, ["ce"])[:, 0]
        assert leads.max() < 1, f"leads of {methods} over cross-entropy in rarest recall: {leads}"
    largest = {name: groups["top-k"][:, 0].max() for name, groups in readings.items()}
    assert max(largest.values()) < 0.25, f"largest top-k leads: {largest}"
    assert_close(sum(lead > 0 for lead in largest.values()), 3, "readings that are ever ahead")
    by_posterior = readings["predicting by posterior"]["real data"]
    assert_close(by_posterior[:, 0] > 0, [0] * 7 + [1] * 3, "parts led by the posterior")
    is_supported = reading_table["top-k: supported"] > 0
    assert is_supported.tolist() == [False] * 11 + [True], f"supported top-k:\n{reading_table}"
    row_top1 = 100 * real.query("loss.str.startswith('rows_')").pivot_table(
        "top1", "loss", "dataset"
    )
    assert row_top1["maintenance"].max() < 96.6767, f"top-1 with weights on the loss:\n{row_top1}"
    for name in ("crop", "diabetes"):
        cost = (
            real_scores[name, "standard", "resnet", "top1"].mean()["ldr_kl"] - row_top1[name].min()
        )
        assert cost > 20, f"inverse weights on the loss cost {cost} points on {name}"
    on_kl_term = readings["weights on the KL term"]
    assert_close(on_kl_term["rarest recall"][:, 1] > 0, 1, "C4b's parts for the KL term")
    assert_close(on_kl_term["real data"][:, 0] > 0, [0] * 7 + [1] * 3, "parts led by the KL term")

# %% [markdown]
# ## 12.8 Weights on the KL term
#
# The paper's prose speaks of weights in a KL penalty. We put them in its reference, but they could
# multiply the penalty instead. That gives the rare classes a high temperature and the common ones a low
# one, and unlike the reference it does help the rare classes. We compare it with cross-entropy, which is a
# harder test than LDR-KL in balanced accuracy.

# %%
KL_TERM_METHODS, KL_TERM_SCORES = (
    ["kl_term_inverse", "kl_term_effective"],
    ["top1", "balanced_accuracy"],
)
kl_term_fits = load_results("simulation", paths.RESULTS / "readings").query(
    "loss in @KL_TERM_METHODS"
)
paired_fits = add_book_fits(kl_term_fits, ["ce"])
kl_term_gains = {
    SCORE_NAMES[score]: wldr.summarize_study(paired_fits, score, "ce", by="classes")
    for score in KL_TERM_SCORES
}
kl_term_gains = 100 * pd.concat(kl_term_gains, names=["score"]).drop("ce", level="loss")

# %% [markdown]
# **Table 12.6.** LDR-KL with weights on the KL term minus cross-entropy, in points, averaged over the
# ratios, with paired 95% intervals from 100 replicates.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Format Table 12.6
table = kl_term_gains[["gain", "gain_low", "gain_high"]].sort_index(ascending=[False, True, False])
table = table.rename(lambda name: name.removeprefix("kl_term_"), level="loss")
table = table.set_axis(["difference", "low", "high"], axis=1)
plots.show_table(table.rename_axis(["score", "classes", "weighting"]))

# %% [markdown] index_terms=["full-batch training"]
# This reading gains one to two points of balanced accuracy, and pays up to 2.6 points of top-1. Its cost
# grows with the number of classes, so at this schedule it is not the paper's result.
#
# But the paper gives no batch size. So we also try **full-batch training**, in which an epoch is a single
# step on the whole training set, at the paper's learning rate and at ten times that rate. We train it now,
# and **the experiment is very small**: one setting and four replicates. It can suggest an answer, and it
# gives no verdict.

# %%
kl_method = f"kl_term_{kl_weighting}"
stored_fits = paired_fits.query(
    "classes == 10 and imbalance == 50 and replicate < @replicate_count and loss in [@kl_method, 'ce']"
)
runs = {"batches of 64, as in the study": stored_fits}
requests = stored_fits[[*SETTING, "replicate", "loss"]].assign(params="{}")
for learning_rate in (0.001, 0.01):
    config = FitConfig(TrainingConfig(batch_size=5000, learning_rate=learning_rate))
    runs[f"full batch, learning rate {learning_rate}"] = evaluate_methods(
        requests, resolve_methods([kl_method, "ce"]), SimulationStudy().load_splits, config
    )

live_results = {}
for (name, fits), score in product(runs.items(), KL_TERM_SCORES):
    scores = 100 * fits.pivot(index="replicate", columns="loss", values=score)
    gains = scores[kl_method] - scores["ce"]
    live_results[name, score] = [
        *scores.mean()[[kl_method, "ce"]],
        *gains.agg(["mean", "min", "max"]),
    ]

# %% [markdown]
# **Table 12.7.** LDR-KL with weights on the KL term against cross-entropy, with 10 classes and ratio
# 50: mean scores in per cent, and the mean and range of their paired difference, in points.

# %% jupyter={"source_hidden": true} tags=["folded", "nbval-ignore-output"]
# Format Table 12.7
columns = [
    "weights on the KL term",
    "cross-entropy",
    "difference",
    "worst replicate",
    "best replicate",
]
live_table = pd.DataFrame(live_results, columns).T.rename_axis(["training", "score"])
plots.show_table(live_table.rename(SCORE_NAMES, level="score"), 1)

# %% [markdown]
# With full batches it wins both scores by a wide margin, as the paper would have it.
# But look at cross-entropy's score there: after only 100 steps it is far from converged. The common
# classes get a low temperature, so smaller logits suffice for them, and the loss trains faster. With a
# larger learning rate the lead in top-1 all but vanishes, while a lead in balanced accuracy remains.
# So a short schedule is a second way in which a gain on both scores could arise.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    assert_close(kl_term_gains["gain"]["balanced accuracy"], 1.5, "gains", atol=0.5)
    costs = -kl_term_gains["gain"]["top-1"].unstack()
    assert_close(costs.max(axis=None), 2.6, "largest cost in top-1", atol=0.05)
    assert costs.diff().min(axis=None) > 0, f"expected costs that grow with K:\n{costs}"
    _, full_batch, faster = live_table["difference"].to_numpy().reshape(3, 2)
    assert full_batch.min() > 5, f"expected full-batch leads above 5 points, got {full_batch}"
    assert abs(faster[0]) < 0.7 and faster[1] > 2, f"leads at learning rate 0.01: {faster}"
    balanced = simulated.pivot_table("balanced_accuracy", SETTING, "loss").idxmax(axis=1)
    assert set(balanced) == {"wldr_prior"}, f"best balanced accuracy: {balanced}"

# %% [markdown] index_terms=["researcher degrees of freedom"]
# ## 12.9 Researcher degrees of freedom
#
# The choices that an analyst could have made otherwise are called **researcher degrees of freedom**.
# A reconstruction has many, and each is a way in which our verdicts could be wrong.
#
# **Table 12.8.** The main choices that are ours.
#
# | Where | Our choice |
# |---|---|
# | the loss | its formula and the two weightings are rebuilt; margin 0.1; $\beta=0.999$ or $0.99$; $\lambda\in\{0.1,1,10\}$, or 0.001 to 1,000 on real data; raw or normalised logits; predictions by the largest logit |
# | baselines | their published formulas, and the grids of [chapter 10](10_simulation_study.ipynb); whether LDR-KL normalises its logits |
# | the simulator | 20 factors; logits of standard deviation 2, mixed anew for each data set; geometric class proportions; solved intercepts; tolerances of 0.8%, 2% and 4% in total; at least 5 examples a class; "15 data sets" read as 15 settings |
# | its study | one hidden layer of 64; standardised inputs; 100 epochs; batches of at most 64; tuning on 16 separate replicates; MAE and MSE on class indices |
# | splits | a fifth of each class rounded down, and at least one example, for testing; repeated splits |
# | real data | identifiers, `Target` and the hospital dropped; standardisation |
# | the residual network | one residual block, with sizes chosen under cross-entropy on validation examples; the five fold models' scores averaged |
# | departures from the paper | on crop and diabetes, an earlier cut of the learning rate, and one selection and one model a split in place of five folds; impossible zeros in heart read as missing; a correlation threshold of 0.9, which drops nothing; 900 replicates scored under the published-baseline protocol, not 1,000 |
# | verdicts | the wording of the claims, their parts, the tolerance for a tie, and the rule |

# %% [markdown]
# ## Summary
#
# - Lemma 1 is right, and its closed form is the way to compute the loss.
# - The paper's simulation result can be reproduced: WLDR-KL beats LDR-KL as published, most of all with
#   20 classes. An ablation attributes nearly all of that lead in top-$k$ to raw logits. The weights do help in
#   MAE and MSE.
# - As we rebuilt them, the weights favour the common classes. Against an LDR-KL that may use raw
#   logits, they lose at $\beta=0.999$, and add about a tenth of a point of top-1 at best at
#   $\beta=0.99$.
# - On the real data WLDR-KL is behind the best baseline on the mean in every part, under both protocols.
#   The intervals exclude a lead of half a point on crop and diabetes, and of a tenth in top-1 on maintenance.
#   Only on crop, under the published-baseline protocol, do they show that it is worse. On heart they decide
#   nothing.
# - Weights on the loss would give what C8 and C10 describe, at a large cost in top-1. On the mean, C10 also
#   holds with weights on the KL term, with prediction by `posterior`, and at a very small temperature.
# - The idea of a non-uniform reference survives with its direction reversed. The `prior` reference, which is
#   Menon et al.'s (2021) logit adjustment, has the best balanced accuracy in every simulated setting.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 12.1 (the paper's own standard).** Write `count_bold_entries(fits, score)`, which gives an
# entry of Table 12.2 directly from a frame like `simulated`. In how many settings (`classes` and
# `imbalance`) is the highest mean `score` among `PAPER_METHODS` that of one of `PAPER_WEIGHTINGS`?


# %% tags=["starter"]
def count_bold_entries(fits, score):
    raise NotImplementedError


# %% tags=["answer"]
def test_count_bold_entries(function):
    fits = simulated.loc[simulated["replicate"] < 100, [*SETTING, "loss", "top1"]]
    for loss, condition, expected in [
        ("wldr_inverse", "classes == 5", 5),
        ("wldr_effective", "imbalance < 20", 6),
    ]:
        # This method wins where the condition holds, MSE elsewhere, and cross-entropy does not count.
        bonus = 2 * (fits["loss"].eq(loss) & fits.eval(condition)) + fits["loss"].eq("mse")
        modified = fits.assign(score=fits["top1"] + bonus + 4 * fits["loss"].eq("ce"))
        assert_close(
            function(modified, "score"), expected, f"count when {loss} wins at {condition}"
        )


check_exercise(test_count_bold_entries, count_bold_entries)

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# Average over the replicates, keep the paper's ten methods, and take the best in each setting. For
# top-1 under the standard protocol the answer is none of the 15. So those verdicts do not come from
# asking more of the paper than it asked of itself.
#
# </details>


# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise 12.1
def count_bold_entries_solution(fits, score):
    means = fits.pivot_table(score, SETTING, "loss")[PAPER_METHODS]
    return means.idxmax(axis=1).isin(PAPER_WEIGHTINGS).sum()


check_exercise(test_count_bold_entries, count_bold_entries_solution)
count = count_bold_entries_solution(simulated, "top1")
assert_close(count, best_table.loc["standard", "top-1"], "settings with the best mean top-1")

# %% [markdown] tags=["exercise"]
# **Exercise 12.2 (winning by chance).** Suppose that all ten methods are equally good and their errors
# are independent. What is the chance that one of the paper's two has the best mean in a given part? In at
# least one of the ten parts on the four real data sets (C8 to C10, with heart counted once)?

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# By symmetry it is $2/10$. If the parts were independent, the second chance would be
# $1-0.8^{10}\approx0.89$. Scores on one data set are in fact correlated, which lowers that, but makes a
# lucky method win several at once. With one split and no intervals, winning all three scores of one data
# set is weak evidence.
#
# </details>

# %% [markdown] tags=["exercise"]
# **Exercise 12.3 (what a number gives away).** Write `find_denominators(percent, sizes)`: the list of
# those $n$ among `sizes` for which some whole number of correct answers out of $n$ prints as `percent` to
# four decimals. Could 96.6767% come from a single test set of 1,998 or 2,000 examples?


# %% tags=["starter"]
def find_denominators(percent, sizes):
    raise NotImplementedError


# %% tags=["answer"]
def test_find_denominators(function):
    for percent, sizes, expected in [
        (33.3333, [2, 3, 4, 6], [3, 6]),
        (66.6667, [3, 5, 9, 10_000], [3, 9]),
        (12.5, [4, 8, 12, 16, 24], [8, 16, 24]),
    ]:
        assert_close(function(percent, sizes), expected, f"find_denominators({percent}, {sizes})")


check_exercise(test_find_denominators, find_denominators)

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# No. Only the nearest count needs trying for each $n$, and it fits neither size, nor five times 2,000.
# It fits five times 1,998.
#
# </details>


# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise 12.3
def find_denominators_solution(percent, sizes):
    return [n for n in sizes if f"{100 * round(percent * n / 100) / n:.4f}" == f"{percent:.4f}"]


check_exercise(test_find_denominators, find_denominators_solution)
denominators = find_denominators_solution(96.6767, [1998, 2000, 9990, 10_000])
assert_close(denominators, [9990], "test sizes that can give 96.6767%")

# %% [markdown] tags=["exercise"]
# **Exercise 12.4 (could C4b and C6 both hold?).** Suppose that some loss reaches the Bayes rule for
# top-1. Show that any classifier with a higher recall of a rare class has a top-1 accuracy that is no
# higher. When could a weighting still improve both?

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# No rule has a higher expected top-1 than the Bayes rule ([Proposition 8.3](08_what_the_loss_learns.ipynb#cell-id=proposition-8-3)). To gain recall, a classifier
# must predict the rare class at some points where the Bayes rule does not, and wherever that class is
# strictly less probable it loses accuracy. Both can improve only against a baseline that falls short of
# the Bayes rule, as the unconverged cross-entropy of Table 12.7 does.
#
# </details>

# %% [markdown]
# ## Sources
#
# - Li, J. and Lin, G. (2025). Optimization of re-weighted loss function for imbalanced classification under DRO framework. *Application Research of Computers*. The claims, in our words.
# - Zhu, D., Ying, Y. and Yang, T. (2023). Label distributionally robust losses for multi-class classification: consistency, robustness and adaptivity. *International Conference on Machine Learning*. The theory to which C3 appeals, and the LDR-KL baseline.
# - Menon, A. K., Jayasumana, S., Rawat, A. S., Jain, H., Veit, A. and Kumar, S. (2021). Long-tail learning via logit adjustment. *International Conference on Learning Representations*. Logit adjustment, which the prior reference is.

# %% [markdown] tags=["navigation"]
# Previous: [11 Real data](11_real_data.ipynb) · [Contents](SUMMARY.md) · Next: [13 Noisy labels and adaptive weights](13_noisy_labels.ipynb)
