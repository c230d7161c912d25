# %% [markdown]
# # A Appendix
#
# Why may we swap a maximum for a minimum, or trust a point at which a derivative vanishes? The chapters
# do both, and the licence is convexity. This appendix collects what they use: convex functions, the
# existence of optima, Lagrange duality, the minimax theorem and convex conjugates. It assumes calculus,
# vectors and matrices. After its exercises come a glossary, with the literature's synonyms and the paper's
# Chinese terms, a subject index, an index of the book's results, and the bibliography.

# %% jupyter={"source_hidden": true} tags=["folded"]
# Imports
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import linprog, minimize
from scipy.special import logsumexp, softmax, xlogy

from wldr import plots
from wldr.checks import assert_close, check_exercise

plots.use_style()

# %% [markdown]
# **What to try.** The text quotes the default values of the parameters below. Try
# `chord_endpoints = [0.2, 0.4]`, a chord that fails to expose the non-convex function of
# Figure A.1; `bump_height = 0.1`, a bump too low to spoil convexity, which closes the duality gap
# of Figure A.2; `payoff_matrix = [[2, 1], [4, 3]]`, a game in which neither player needs to
# randomise (Figure A.3); and `conjugate_slope = -1` in Figure A.4.

# %% tags=["parameters"]
chord_endpoints = [0.2, 0.85]  # ends of the chords in Figure A.1: increasing, from 0 to 1
bump_height = 1.5  # height of the bump in Figure A.2: 0 to 3
payoff_matrix = [[4, 0], [1, 3]]  # the game of Figure A.3: 2 by 2, with entries from -100 to 100
conjugate_slope = 0.5  # the slope s in Figure A.4: -2 to 1
seed = 0  # seed of the checks' random problems: an integer from 0 to 2**32

# %% jupyter={"source_hidden": true} tags=["folded"]
# Validate the parameters
for name, value, shape, minimum, maximum in [
    ("chord_endpoints", chord_endpoints, (2,), 0, 1),
    ("bump_height", bump_height, (), 0, 3),
    ("payoff_matrix", payoff_matrix, (2, 2), -100, 100),
    ("conjugate_slope", conjugate_slope, (), -2, 1),
]:
    entries = np.array(value, dtype=object)
    is_valid = all(isinstance(v, int | float) and minimum <= v <= maximum for v in entries.flat)
    if entries.shape != shape or not is_valid:
        kind = f"numbers in the shape {shape}," if shape else "a number"
        raise ValueError(f"{name} must be {kind} from {minimum} to {maximum}, got {value!r}")
if chord_endpoints[0] >= chord_endpoints[1]:
    raise ValueError(f"chord_endpoints must increase, got {chord_endpoints!r}")
if not (isinstance(seed, int) and 0 <= seed <= 2**32):
    raise ValueError(f"seed must be an integer from 0 to 2**32, got {seed!r}")
parameter_values = (chord_endpoints, bump_height, payoff_matrix, conjugate_slope, seed)
at_defaults = parameter_values == ([0.2, 0.85], 1.5, [[4, 0], [1, 3]], 0.5, 0)

# %% [markdown] index_terms=["convex set", "convex function"]
# ## A.1 Convex sets and functions
#
# A **convex set** contains the segment between any two of its points. Half-spaces, balls and
# the simplex $\Delta_K$ are convex, and so is any intersection of convex sets.
#
# A **convex function** $\phi$, on a convex set, has a graph that never rises above a chord:
#
# $$
# \phi\big((1 - t)\,x + t\,z\big) \le (1 - t)\,\phi(x) + t\,\phi(z) \quad\text{for } 0 \le t \le 1.
# \tag{A.1}
# $$
#
# It is **strictly convex** if the inequality is strict whenever $x \ne z$ and $0 < t < 1$. It is
# *concave* if $-\phi$ is convex, so every statement below about minimising a convex function is also
# one about maximising a concave function. An *affine* function, $\langle a, x \rangle + b$, is both.
#
# In one variable, $\phi'' \ge 0$ on an interval makes $\phi$ convex there, and $\phi'' > 0$ makes it
# strictly convex. Both carry over to an end of the interval at which $\phi$ is continuous. In several
# variables, apply this test along every line.

# %%
functions = {
    r"strictly convex: $x \log x$": lambda x: xlogy(x, x),
    "convex: a maximum of three lines": lambda x: np.maximum(np.maximum(0.3 - x, 0), 2 * x - 1.3),
    "not convex": lambda x: np.cos(11 * x) / 4 + x / 2,
}

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure A.1
x, endpoints = np.linspace(0, 1, 401), np.array(chord_endpoints)
fig, axes = plt.subplots(1, 3, figsize=(7.6, 2.7))
for ax, (name, phi) in zip(axes, functions.items()):
    minimizers = x[phi(x) == phi(x).min()]
    ax.plot(x, phi(x), color="black")
    ax.plot(endpoints, phi(endpoints), "o--", color=plots.ORANGE)
    ax.plot(minimizers, phi(minimizers), "s", color=plots.BLUE, ms=4)
    ax.set(xlabel="$x$", title=name)
axes[0].set_ylabel(r"$\phi(x)$")
plots.show("A strictly convex, a convex and a wavy function, each with a chord and its minimisers.")

# %% [markdown]
# **Figure A.1.** Three functions, each with a chord (dashed) and its minimisers (blue). The strictly
# convex one has a single minimiser. The merely convex one has a whole interval of them. The third
# rises above its chord, and has a second local minimum in which a search could get stuck.
#
# We seldom need (A.1) itself, because convex functions can be built from parts. cvxpy verifies convexity by
# rules of this kind, which it calls disciplined convex programming.
#
# > **Proposition A.1 (operations that preserve convexity).** These are convex: (a) a sum of convex functions
# > with non-negative weights; (b) a convex function of an affine map; (c) the supremum of any family of convex
# > functions, where it is finite.
#
# *Proof.* For (a), add the weighted copies of (A.1). For (b), an affine map takes the point
# $(1 - t)\,x + t\,z$ to the same mixture of the images of $x$ and $z$. For (c), each member of the family
# obeys (A.1), and the right side can only grow when we put the supremum in the member's place. So that
# larger right side bounds every member, and hence their supremum. $\blacksquare$
#
# Rule (a) says that an expected cost is convex if each scenario's cost is. Rule (c) says the same of a
# worst case, over any set at all. So stochastic and robust versions of a convex problem stay convex.

# %%
rng = np.random.default_rng(seed)
A, b = rng.normal(size=(3, 5)), rng.normal(size=5)  # a random affine map, x @ A + b

# %% tags=["check"]
# Check of Proposition A.1: 10,000 random chords for each rule, and for a minimum, which must fail
(x, z), t = rng.normal(size=(2, 10_000, 3)), rng.uniform(size=10_000)
mixture = (1 - t[:, None]) * x + t[:, None] * z
for name, is_convex, phi in [
    ("weighted sum", True, lambda x: np.abs(x) @ [0.2, 0.0, 3.0]),
    ("affine map", True, lambda x: logsumexp(x @ A + b, axis=1)),
    ("maximum", True, lambda x: ((x @ A + b) ** 2).max(axis=1)),
    ("minimum", False, lambda x: ((x @ A + b) ** 2).min(axis=1)),
]:
    violation_count = (phi(mixture) > (1 - t) * phi(x) + t * phi(z) + 1e-12).sum()
    print(f"{name}: {violation_count:,} chords violate (A.1)")
    assert (violation_count == 0) == is_convex, f"{name}: {violation_count} violations of (A.1)"

# %% [markdown]
# > **Proposition A.2 (local minima are global).** Let $\phi$ be convex on a convex set. (a) Where it is
# > differentiable, it lies above its tangent:
# > $\phi(z) \ge \phi(x) + \langle \nabla\phi(x), z - x \rangle$ for all $z$. So a point with zero gradient
# > is a minimiser. (b) Every local minimiser is global. (c) If $\phi$ is strictly convex, it has at most
# > one minimiser.
#
# *Proof.* For $t > 0$, (A.1) rearranges to
# $\big(\phi(x + t(z - x)) - \phi(x)\big)/t \le \phi(z) - \phi(x)$. Letting $t \to 0$ gives (a). If $x$ is
# a local minimiser, the left side is non-negative for small $t$, which gives (b). If $x$ and $z$ were
# different minimisers, strict convexity would put their midpoint below both, which gives (c).
# $\blacksquare$


# %%
def evaluate_convex(x):
    return logsumexp(x @ A + b) + x @ x / 2


def compute_gradient(x):  # of evaluate_convex
    return A @ softmax(x @ A + b) + x


def evaluate_nonconvex(x):
    return x @ x / 20 + np.cos(3 * x).sum()


# %% tags=["check", "nbval-ignore-output"]
# Check of Proposition A.2: random tangents, and descent from 20 starts with and without convexity
least_gap = min(
    evaluate_convex(z) - evaluate_convex(x) - compute_gradient(x) @ (z - x)
    for x, z in rng.normal(size=(200, 2, 3))
)
starts = rng.normal(0, 3, size=(20, 3))
minimizers = [minimize(evaluate_convex, start, jac=compute_gradient).x for start in starts]
convex_spread = np.ptp(minimizers, axis=0).max()
nonconvex_spread = np.ptp([minimize(evaluate_nonconvex, start).fun for start in starts])
print(f"least height of the function above 200 tangents: {least_gap:.3f}")
print(f"spread of the 20 results: {convex_spread:.0e} if convex, {nonconvex_spread:.1f} if not")
assert least_gap >= 0, f"a tangent exceeds the function by {-least_gap}"
assert convex_spread < 1e-4, f"minimisers of the convex function differ by {convex_spread}"
assert nonconvex_spread > 0.1, (
    f"minima of the non-convex function differ by only {nonconvex_spread}"
)

# %% [markdown] index_terms=["Jensen's inequality"]
# The chord inequality extends from two points to any average, as **Jensen's inequality**.
#
# > **Theorem A.3 (Jensen's inequality).** If $\phi$ is convex and $p \in \Delta_K$, then
# > $\phi(\sum_k p_k x_k) \le \sum_k p_k\,\phi(x_k)$. If $\phi$ is strictly convex, equality holds only when
# > all the $x_k$ with $p_k > 0$ coincide.
#
# *Proof.* Drop the points with no weight, and use induction on the number left. One point is trivial.
# Otherwise let $z = \sum_{k < K} p_k x_k / (1 - p_K)$ be the average of all but the last. By (A.1), and
# then by induction,
#
# $$
# \phi\big((1 - p_K)\,z + p_K x_K\big) \le (1 - p_K)\,\phi(z) + p_K\,\phi(x_K) \le \sum_k p_k\,\phi(x_k).
# $$
#
# Under strict convexity, equality in the second step makes the first $K - 1$ points equal to $z$, and
# equality in the first makes $x_K = z$. $\blacksquare$

# %% tags=["check"]
# Check of Theorem A.3: 5,000 random averages of three strictly convex functions
p, x = rng.dirichlet(np.ones(4), size=5000), rng.uniform(0.1, 3, size=(5000, 4))
for name, phi in {"exp(x)": np.exp, "x^2": np.square, "-log(x)": lambda x: -np.log(x)}.items():
    left, right = phi((p * x).sum(axis=1)), (p * phi(x)).sum(axis=1)
    print(f"{name}: mean left side {left.mean():.2f}, mean right side {right.mean():.2f}")
    assert (left < right).all(), f"{name}: the inequality fails in {(left >= right).sum()} cases"

# %% [markdown]
# So a convex cost, worked out at the average demand, can only understate the average cost.

# %% [markdown] index_terms=["compact set", "extreme value theorem"]
# ## A.2 Existence of optima
#
# Convexity does not guarantee a minimiser. The function $e^{-x}$ is strictly convex, and its infimum over
# the real line, 0, is never reached. Nor does $x$ reach its infimum on the open interval $(0, 1)$. The
# first set is unbounded and the second is not closed. A subset of $\mathbb R^n$ that is both closed and
# bounded is a **compact set**, and on it the **extreme value theorem** applies.
#
# > **Theorem A.4 (Weierstrass's extreme value theorem).** A continuous function on a non-empty compact set
# > attains its maximum and its minimum.
#
# *Proof.* Take points whose values tend to the supremum. Every bounded sequence in $\mathbb R^n$
# has a subsequence that converges (the Bolzano-Weierstrass theorem), so this one has. The set is
# closed, which means that it contains such limits. By continuity, the value at the limit is the
# supremum, which is therefore finite. For the minimum, change the sign. $\blacksquare$
#
# A search over a grid cannot test this, since a finite set always has a best point. But the theorem makes a
# prediction that can fail. *If* a polynomial attains its supremum on $[-1, 1]$, then it does so at an endpoint or at a
# root of its derivative. So the best of those few candidates must equal the supremum, and we can bracket the
# supremum separately: it exceeds the best value on a grid by at most half the spacing times the steepest slope.
# On the open interval $(-1, 1)$, only the roots are candidates, and the prediction should sometimes fail.

# %% tags=["check"]
# Check of Theorem A.4: the only possible maximisers of 100 polynomials, against a bracket on the supremum
grid, spacing = np.linspace(-1, 1, 200_001, retstep=True)
attained = {"closed": 0, "open": 0}
for coefficients in rng.normal(size=(100, 6)):
    polynomial = np.polynomial.Polynomial(coefficients)
    lower = polynomial(grid).max()
    upper = lower + spacing / 2 * np.abs(polynomial.deriv().coef).sum()
    roots = [root.real for root in polynomial.deriv().roots() if root.imag == 0 and abs(root) < 1]
    for interval, candidates in {"closed": [*roots, -1, 1], "open": roots}.items():
        attained[interval] += any(lower - 1e-12 <= polynomial(x) <= upper for x in candidates)
print(f"supremum attained: {attained['closed']} times on [-1, 1], {attained['open']} on (-1, 1)")
assert attained["closed"] == 100, f"only {attained['closed']} of 100 suprema attained on [-1, 1]"
assert attained["open"] < 100, f"all {attained['open']} suprema attained without the endpoints"

# %% [markdown]
# Existence from compactness and uniqueness from strict convexity is the pattern of [Proposition 7.1](07_lemma_1.ipynb#cell-id=proposition-7-1).

# %% [markdown]
# ## A.3 Lagrange duality
#
# Take a problem with constraints, called the *primal*:
#
# $$
# v^* = \inf_{x \in \mathcal X} \big\{ \phi(x) : g_i(x) \le 0 \text{ for each } i,\ \ Ax = b \big\}.
# \tag{A.2}
# $$

# %% [markdown] index_terms=["Lagrangian", "dual function", "weak duality"]
# It is a *convex problem* if $\mathcal X$, $\phi$ and every $g_i$ are convex. A point of $\mathcal X$
# that obeys the constraints is *feasible*. Now allow the constraints to be violated, and add each violation
# to the objective, weighted by a *Lagrange multiplier* (or dual variable): $\mu_i \ge 0$ for each inequality,
# and $\nu_j$ of either sign for each equation. The result is the **Lagrangian**, and its least value is the
# **dual function**:
#
# $$
# L(x, \mu, \nu) = \phi(x) + \langle \mu, g(x) \rangle + \langle \nu, Ax - b \rangle, \qquad
# D(\mu, \nu) = \inf_{x \in \mathcal X} L(x, \mu, \nu). \tag{A.3}
# $$
#
# ### A.3.1 Weak duality
#
# For example, minimise $x^2$ subject to $1 - x \le 0$. The answer is plainly 1. The Lagrangian
# $x^2 + \mu\,(1 - x)$ is least at $x = \mu/2$, so $D(\mu) = \mu - \mu^2/4$. This equals 1 at $\mu = 2$, and
# never exceeds 1. That the dual function is always a lower bound is **weak duality**.

# %% [markdown] index_terms=["duality gap"]
# > **Proposition A.5 (weak duality).** In any problem (A.2), convex or not, $D(\mu, \nu) \le \phi(x)$ for
# > every feasible $x$, every $\mu \ge 0$ and every $\nu$.
#
# *Proof.* At a feasible $x$, the second term of $L$ is at most zero and the third is zero. So
# $D(\mu, \nu) \le L(x, \mu, \nu) \le \phi(x)$. $\blacksquare$
#
# The *dual problem* asks for the best such bound, $d^* = \sup D$. The difference $v^* - d^*$ is the
# **duality gap**. We compute both sides by brute force, for our example and for the same objective with a
# bump added.

# %%
x_grid, multipliers = np.linspace(-2, 4, 1201), np.linspace(0, 6, 301)
constraint = 1 - x_grid  # g(x)
bump = bump_height * np.exp(-8 * (x_grid - 1.1) ** 2)
objectives = {"convex": x_grid**2, "with a bump": x_grid**2 + bump}

primal_values, dual_functions = {}, {}
for name, objective in objectives.items():
    primal_values[name] = objective[constraint <= 1e-9].min()
    lagrangian = objective + multipliers[:, None] * constraint  # one row for each multiplier
    dual_functions[name] = lagrangian.min(axis=1)

# %% tags=["check"]
# Check of Proposition A.5: the dual function at 301 multipliers against the primal value, convex or not
for name, primal in primal_values.items():
    dual = dual_functions[name].max()
    print(f"{name}: primal {primal:.2f}, best dual bound {dual:.2f}")
    assert dual <= primal + 1e-12, f"{name}: dual bound {dual} exceeds the primal value {primal}"

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure A.2
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.1), sharey=True)
for ax, (name, objective) in zip(axes, objectives.items()):
    dual, multiplier = dual_functions[name].max(), multipliers[dual_functions[name].argmax()]
    ax.axvspan(-1.2, 0, color=plots.GRAY, alpha=0.12, label="feasible")
    ax.plot(constraint, objective, color="black", label=r"$(g(x), \phi(x))$")
    line = dual - multiplier * constraint
    ax.plot(constraint, line, "--", color=plots.ORANGE, label=r"best line, of slope $-\mu$")
    ax.plot(
        1 - x_grid[objective == primal_values[name]].max(),
        primal_values[name],
        "o",
        ms=8,
        label="$v^*$",
    )
    ax.plot(0, dual, "s", color=plots.ORANGE, label="$d^*$")
    ax.set(xlim=(-1.2, 1.2), ylim=(-0.5, 4.5), xlabel="constraint $g(x) = 1 - x$", title=name)
axes[0].set_ylabel(r"objective $\phi(x)$")
axes[0].legend(loc="upper right")
plots.show(
    "The objective against the constraint, with the best supporting line. The line touches the "
    "convex curve at the optimum, but cannot reach up under a bump."
)

# %% [markdown] index_terms=["strong duality", "Slater's condition"]
# **Figure A.2.** Each $x$ is drawn as the point $(g(x), \phi(x))$. A multiplier $\mu$ is a line of slope $-\mu$,
# pushed up until it meets the curve, and $D(\mu)$ is its height at $g = 0$. The primal value $v^*$ is the height of
# the lowest feasible point. Left: one such line passes through that point. Right: no line reaches up under the
# bump, and a gap remains.
#
# ### A.3.2 Strong duality
#
# A gap of zero is **strong duality**. Convexity rules out bumps. One more condition is needed, to rule out a line
# that would have to be vertical (Exercise A.2).
#
# > **Theorem A.6 (strong duality under Slater's condition).** Let (A.2) be convex, with $v^*$ finite.
# > Suppose that some feasible point in the relative interior of $\mathcal X$ has $g_i(x) < 0$ for every
# > $g_i$ that is not affine. Then $d^* = v^*$, and some multipliers attain $d^*$.
#
# The supposition is **Slater's condition**, and such a point is *strictly feasible*. The *relative
# interior* is the interior of $\mathcal X$ within its affine hull, the smallest line, plane or higher flat that
# holds it. For the simplex it is the distributions with no zero entry. So a KL ball of positive radius
# meets the condition at its centre $q$, if every $q_k$ is positive.
#
# We take this theorem from its sources; see Rockafellar (1970) or Boyd and Vandenberghe
# (2004). The idea is in Figure A.2. The points on or above and to the right of the curve form a convex set,
# with $(0, v^*)$ on its boundary. Through each boundary point of a convex set passes a *supporting hyperplane*,
# here a line, that has the whole set on one side. A strictly feasible point keeps that line from being vertical,
# and its slope gives the multiplier. So the multiplier is also a sensitivity, or *shadow price*: where the optimal
# value is differentiable, relaxing the constraint to $g(x) \le \epsilon$ lowers it by about $\mu\,\epsilon$.
#
# To check the theorem, we minimise $\|x - a\|^2$ subject to $\|x\|^2 \le 1$ and $\sum_k x_k = 1$, in four
# dimensions. The point $(1, 1, 1, 1)/4$ is strictly feasible. cvxpy solves the primal. For the dual, we minimise the
# Lagrangian by hand, at $x = (a - \nu/2)/(1 + \mu)$, and let SciPy search for the best multipliers.


# %%
def solve_primal(a):
    """Return v* and the minimiser x."""
    x = cp.Variable(4)
    constraints = [cp.sum_squares(x) <= 1, cp.sum(x) == 1]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - a)), constraints)
    return problem.solve(solver=cp.CLARABEL), x.value


def solve_dual(a):
    """Return d* and the multipliers (mu, nu)."""

    def compute_negative_dual(multipliers):
        mu, nu = multipliers
        x = (a - nu / 2) / (1 + mu)  # minimises the Lagrangian
        return -((x - a) @ (x - a) + mu * (x @ x - 1) + nu * (x.sum() - 1))

    result = minimize(compute_negative_dual, [1, 0], bounds=[(0, None), (None, None)], tol=1e-13)
    return -result.fun, result.x


targets = rng.normal(0, 0.7, size=(20, 4))
primal_optima, minimizers = map(np.array, zip(*map(solve_primal, targets)))
dual_optima, optimal_multipliers = map(np.array, zip(*map(solve_dual, targets)))

# %% tags=["check", "nbval-ignore-output"]
# Check of Theorem A.6: cvxpy solves 20 primal problems, and SciPy solves their duals
print(f"largest duality gap in 20 problems: {np.abs(primal_optima - dual_optima).max():.0e}")
assert_close(dual_optima, primal_optima, "dual optima against primal optima")

# %% [markdown] index_terms=["Karush-Kuhn-Tucker conditions", "complementary slackness"]
# ### A.3.3 The KKT conditions
#
# With no gap, optimality becomes a system of equations and inequalities, the **Karush-Kuhn-Tucker conditions**.
#
# > **Theorem A.7 (Karush-Kuhn-Tucker conditions).** Let (A.2) be convex, with $\mathcal X$ open and $\phi$ and
# > the $g_i$ differentiable. A feasible $x$ is optimal if there are $\mu \ge 0$ and $\nu$ with
# >
# > $$ \nabla_x L(x, \mu, \nu) = 0 \quad\text{and}\quad \mu_i\,g_i(x) = 0 \text{ for each } i. \tag{A.4} $$
# >
# > Under Slater's condition the converse holds: every optimal $x$ has such multipliers.
#
# *Proof.* Suppose that (A.4) holds. The Lagrangian is convex in $x$ and its gradient vanishes, so $x$
# minimises it (Proposition A.2). Then $D(\mu, \nu) = L(x, \mu, \nu) = \phi(x)$, and by weak duality no
# feasible point does better.
#
# Conversely, let $x$ be optimal, and take the multipliers of Theorem A.6. Then
# $\phi(x) = D(\mu, \nu) \le L(x, \mu, \nu) \le \phi(x)$, so both inequalities are equalities. The first says
# that $x$ minimises $L$ on an open set, so the gradient is zero. The second says that the terms
# $\mu_i\,g_i(x)$, none of them positive, add up to zero. $\blacksquare$
#
# The two conditions in (A.4) are called *stationarity* and **complementary slackness**. The second says
# that an *inactive* constraint, one with $g_i(x) < 0$, has a multiplier of zero.

# %% tags=["check", "nbval-ignore-output"]
# Check of Theorem A.7: cvxpy's minimisers and SciPy's multipliers, found apart, satisfy (A.4) together
mu, nu = optimal_multipliers.T
gradients = 2 * (minimizers - targets) + 2 * mu[:, None] * minimizers + nu[:, None]
slackness = mu * ((minimizers**2).sum(axis=1) - 1)
print(
    f"largest gradient {np.abs(gradients).max():.0e}, largest mu * g {np.abs(slackness).max():.0e}"
)
print(f"the multiplier of the ball is positive in {(mu > 1e-4).sum()} of 20 problems")
assert_close(gradients, 0, "gradients of the Lagrangian", atol=1e-3)
assert_close(slackness, 0, "products mu * g(x)", atol=1e-5)

# %% [markdown]
# For a maximisation, as in chapters [04](04_distributional_robustness.ipynb), [05](05_kl_divergence.ipynb) and [07](07_lemma_1.ipynb), the signs change: we subtract $\langle \mu, g(x) \rangle$, the dual
# function is a supremum, and it bounds the value from above.

# %% [markdown] index_terms=["linear programme"]
# ## A.4 Linear programmes and saddle points
#
# In a **linear programme** the objective and the constraints are all affine, so Slater's condition
# asks only for a feasible point. Inequalities between vectors are meant entry by entry.
#
# > **Corollary A.8 (linear programming duality).** If the problem on the left is feasible and
# > bounded below, then both optima are attained, and
# >
# > $$ \min_{x \ge 0} \big\{ \langle c, x \rangle : Ax \ge b \big\} = \max_{\mu \ge 0} \big\{ \langle b, \mu \rangle : A^\top \mu \le c \big\}. \tag{A.5} $$
#
# *Proof.* Take $\mathcal X = \mathbb R^n$, with multipliers $\mu \ge 0$ for $Ax \ge b$ and $\sigma \ge 0$ for
# $x \ge 0$. The Lagrangian is $\langle b, \mu \rangle + \langle c - A^\top \mu - \sigma, x \rangle$. Its
# infimum is $\langle b, \mu \rangle$ if $c - A^\top \mu = \sigma$, and $-\infty$ otherwise. So the dual
# problem is the right side, and by Theorem A.6 it attains the value of the left. The right side is a linear
# programme too, and its dual is the left. So the same argument shows that the minimum is attained.
# $\blacksquare$

# %% tags=["check", "nbval-ignore-output"]
# Check of Corollary A.8: the two sides of (A.5) solved as unrelated programmes, 20 times
minima, maxima = [], []
for _ in range(20):
    matrix, right_side = rng.uniform(size=(4, 6)), rng.normal(1, 1, size=4)
    c = rng.uniform(0.1, 1, size=6)
    minima.append(linprog(c, A_ub=-matrix, b_ub=-right_side).fun)
    maxima.append(-linprog(-right_side, A_ub=matrix.T, b_ub=c).fun)
print("first minima:", np.round(minima[:5], 4), "\nfirst maxima:", np.round(maxima[:5], 4))
assert_close(maxima, minima, "right side of (A.5) against its left side", atol=1e-8)

# %% [markdown] index_terms=["minimax theorem"]
# This is how [Theorem 4.2](04_distributional_robustness.ipynb#cell-id=theorem-4-2) removes an adversary: its maximum becomes a minimum, which merges with ours. That
# programme has equations too. An equation is a pair of opposite inequalities, whose two multipliers combine into
# one of either sign. [Chapter 03](03_robust_optimisation.ipynb) reaches the same kind of formula directly, by exhibiting a point that attains
# its bound.
#
# Does it matter who moves first? In a *zero-sum game*, we choose a row of
#
# $$
# M = \begin{pmatrix} 4 & 0 \\ 1 & 3 \end{pmatrix},
# $$
#
# the adversary chooses a column, and we pay the entry. If we must commit first, we take row 2 and pay 3. If
# the adversary commits first, it takes column 1 and gets 1. Moving second is an advantage. By the **minimax
# theorem**, the advantage vanishes when both players may choose distributions, or *mixed strategies*.


# %% [markdown]
# > **Theorem A.9 (minimax theorem).** For any $m \times K$ matrix $M$,
# >
# > $$ \min_{x \in \Delta_m} \max_{p \in \Delta_K} x^\top M p = \max_{p \in \Delta_K} \min_{x \in \Delta_m} x^\top M p. \tag{A.6} $$
# >
# > More generally, let $\mathcal X$ be non-empty, convex and compact, and let $\ell_1, \dots, \ell_K$ be
# > continuous and convex on it. Then
# > $\min_x \max_p \sum_k p_k \ell_k(x) = \max_p \min_x \sum_k p_k \ell_k(x)$.
#
# *Proof.* We prove the general form; (A.6) is the case $\ell_k(x) = (x^\top M)_k$. The best $p$ against $x$
# picks the largest $\ell_k(x)$. So the left side is the least $t$ with $\ell_k(x) - t \le 0$ for each $k$: a
# convex problem in $(x, t)$, whose minimum is attained by Theorem A.4. Any $x$ in the relative interior is strictly
# feasible with a large enough $t$, so Theorem A.6 applies. With multipliers $p \ge 0$, the Lagrangian is
# $\sum_k p_k \ell_k(x) + t\,(1 - \sum_k p_k)$. Its infimum over $t$ is $-\infty$ unless $\sum_k p_k = 1$, so
# the dual problem is the right side. $\blacksquare$
#
# The adversary's distribution is a vector of multipliers. Sion (1958) extends the theorem to any compact
# convex set of moves for the adversary, such as an ambiguity set, and to continuous payoffs that are concave in
# its move.


# %%
def solve_min_max(M):
    """Return the left side of (A.6), and the row player's optimal mixed strategy."""
    x = cp.Variable(len(M), nonneg=True)
    problem = cp.Problem(cp.Minimize(cp.max(x @ M)), [cp.sum(x) == 1])
    return problem.solve(solver=cp.CLARABEL), x.value


M = np.array(payoff_matrix)
game_value, row_strategy = solve_min_max(M)
_, column_strategy = solve_min_max(-M.T)  # the same game, as the adversary sees it
print(f"pure strategies: min max {M.max(axis=1).min():g}, max min {M.min(axis=0).max():g}")
print(
    f"mixed: value {game_value:.2f}, at x = {row_strategy.round(2)}, p = {column_strategy.round(2)}"
)

# %% tags=["check", "nbval-ignore-output"]
# Check of Theorem A.9: each player's problem solved separately, for matrices and for convex costs
games = [M, *rng.normal(size=(7, 4, 6))]
min_max = [solve_min_max(game)[0] for game in games]
max_min = [-solve_min_max(-game.T)[0] for game in games]

probabilities = np.linspace(0, 1, 601)  # also the grid for x, with costs 4 x^2 and (1 - x)^2
mixtures = np.c_[probabilities, 1 - probabilities]
payoffs = mixtures @ [4 * probabilities**2, (1 - probabilities) ** 2]  # a row for each p
min_max.append(payoffs.max(axis=0).min())
max_min.append(payoffs.min(axis=1).max())
print("min max:", np.round(min_max, 3), "\nmax min:", np.round(max_min, 3))
assert_close(max_min, min_max, "max-min values against min-max values", atol=1e-5)

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure A.3
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.2), sharey=True)
for ax, lines, best_response, name, strategy in [
    (left, mixtures @ M, np.max, "column", row_strategy),
    (right, mixtures @ M.T, np.min, "row", column_strategy),
]:
    envelope = best_response(lines, axis=1)
    ax.plot(probabilities, envelope, color=plots.GRAY, lw=6, alpha=0.35, label="best response")
    for k, style in enumerate(["-", "--"]):
        ax.plot(probabilities, lines[:, k], style, label=f"{name} {k + 1}")
    ax.axhline(game_value, color="black", linestyle=":", linewidth=1)
    ax.plot(strategy[0], game_value, "ko")
    ax.legend(loc="upper center", ncols=3, columnspacing=0.8, handlelength=1.5)
margin = 0.05 * max(np.ptp(M), 1)
left.set(xlabel="our probability of row 1", ylabel="expected payment", title="we move first")
left.set_ylim(M.min() - margin, M.max() + 4 * margin)
right.set(xlabel="its probability of column 1", title="the adversary moves first")
plots.show(
    "Expected payments against each player's mixed strategy. The lowest point of the upper envelope "
    "and the highest point of the lower envelope are at the same height."
)

# %% [markdown] index_terms=["saddle point"]
# **Figure A.3.** The small game. Left: we choose the lowest point of the adversary's best response. Right: it
# chooses the highest point of ours. Both are at the height 2, between the 1 and the 3 of pure strategies.
#
# Write $F(x, p)$ for the payment, and let $x^*$ and $p^*$ be the two best first moves. By committing to $x^*$ we pay
# at most the value of the game, whatever $p$ is. By committing to $p^*$ the adversary gets at least that value,
# whatever $x$ is. So $F(x^*, p^*)$ is the value, and
#
# $$
# F(x^*, p) \;\le\; F(x^*, p^*) \;\le\; F(x, p^*) \quad\text{for all } x \text{ and } p.
# $$
#
# Such a pair is a **saddle point**, or Nash equilibrium: neither player gains by changing alone. In the small game,
# $x^* = (1/3, 2/3)$ and $p^* = (1/2, 1/2)$. Strong duality is the same statement about the Lagrangian, with the
# multipliers as the adversary's move.

# %% [markdown] index_terms=["convex conjugate"]
# ## A.5 Convex conjugates and dual norms
#
# Most of the book's adversaries maximise a linear gain minus a convex penalty. The value of that problem has a
# name. The **convex conjugate**, or Legendre-Fenchel transform, of a function $\phi$ on a set $\mathcal X$ is
#
# $$
# \phi^*(s) = \sup_{x \in \mathcal X}\; \big\{ \langle s, x \rangle - \phi(x) \big\}. \tag{A.7}
# $$
#
# For example, take $\phi(x) = x \log x - x$ on $x \ge 0$. The derivative of $sx - \phi(x)$ is $s - \log x$, which
# vanishes at $x = e^s$. Substituting gives $\phi^*(s) = e^s$.


# %%
def evaluate_example(x):
    return xlogy(x, x) - x


def compute_conjugate(phi, s, x):
    """Return (A.7) and its maximiser, by a search over the grid x."""
    gaps = s * x - phi(x)
    return gaps.max(), x[gaps.argmax()]


domain = np.linspace(0, 4, 40_001)
conjugate, maximizer = compute_conjugate(evaluate_example, conjugate_slope, domain)
print(f"conjugate by search {conjugate:.3f}; exp(s) = {np.exp(conjugate_slope):.3f}")

# %% jupyter={"source_hidden": true} tags=["folded"]
# Plot Figure A.4
fig, ax = plt.subplots(figsize=(7, 3.2))
line = conjugate_slope * domain
ax.plot(domain, evaluate_example(domain), color="black", label=r"$\phi(x) = x \log x - x$")
ax.plot(domain, line, color=plots.BLUE, label=f"$sx$, with $s$ = {conjugate_slope:g}")
ax.plot(domain, line - conjugate, "--", color=plots.ORANGE, label=r"tangent $sx - \phi^*(s)$")
heights = [evaluate_example(maximizer), conjugate_slope * maximizer]
ax.plot([maximizer] * 2, heights, "o-", color=plots.RED, label=r"largest gap, $\phi^*(s)$")
ax.set(xlabel="$x$", ylabel="value", ylim=(-3, 3))
fig.legend(loc="outside right center")
plots.show(
    "A convex function, a line through the origin, and the parallel tangent. The conjugate is the "
    "vertical distance between the two lines."
)

# %% [markdown] index_terms=["Fenchel-Young inequality"]
# **Figure A.4.** The conjugate $\phi^*(s)$ is the furthest that the line of slope $s$ rises above $\phi$. Lowered by
# that amount, the line becomes a tangent. So the conjugate describes a convex function by listing its tangents.
#
# > **Proposition A.10 (Fenchel-Young inequality).** For any $\phi$, the conjugate is convex where it is finite, and
# >
# > $$ \phi(x) + \phi^*(s) \ge \langle s, x \rangle \quad\text{for all } x \in \mathcal X \text{ and all } s. \tag{A.8} $$
# >
# > If $\phi$ is convex, and differentiable at $x$, then equality holds at $s = \nabla\phi(x)$, and so
# > $\phi(x) = \max_s \{\langle s, x \rangle - \phi^*(s)\}$.
#
# *Proof.* The conjugate is a supremum of affine functions of $s$, so it is convex by Proposition A.1. A supremum is at
# least each of its terms, which is (A.8). At $s = \nabla\phi(x)$, Proposition A.2 says that
# $\phi(z) \ge \phi(x) + \langle s, z - x \rangle$, that is, $\langle s, z \rangle - \phi(z) \le \langle s, x \rangle - \phi(x)$ for
# every $z$. So $x$ attains the supremum in (A.7), and (A.8) is an equality. Thus
# $\langle s, x \rangle - \phi^*(s)$ never exceeds $\phi(x)$, and equals it for one $s$. $\blacksquare$

# %% tags=["check"]
# Check of Proposition A.10: conjugate twice on a grid, which recovers convex functions and not a wavy one
x, slopes = np.linspace(0.05, 1, 400), np.linspace(-4, 4, 1601)
for (name, phi), is_convex in zip(functions.items(), [True, True, False]):
    conjugates = np.array([compute_conjugate(phi, s, x)[0] for s in slopes])
    biconjugates = (np.outer(x, slopes) - conjugates).max(axis=1)
    gaps = phi(x) - biconjugates  # at each x, the least slack in (A.8) over all s
    print(f"{name.split(':')[0]}: phi exceeds its double conjugate by up to {abs(gaps).max():.3f}")
    assert gaps.min() > -1e-12, f"{name}: (A.8) fails by {-gaps.min()}"
    assert (gaps.max() < 1e-4) == is_convex, f"{name}: largest gap {gaps.max()}"

# %% [markdown] index_terms=["dual norm"]
# The last part of the proposition says that conjugating twice recovers a convex function. That holds without
# differentiability too, for any continuous convex function on a closed convex set (Rockafellar, 1970). The slack in
# (A.8) is never negative, and is zero when $s$ matches $x$, so it can serve as a loss: a Fenchel-Young loss.
#
# A constraint is a special case of a penalty. If $\phi$ is 0 on $\mathcal X$, then $\phi^*(s)$ is the largest inner product
# of $s$ with a point of $\mathcal X$, the *support function* of the set. If the set is the unit ball of a norm, that is the
# **dual norm**:
#
# $$
# \lVert s \rVert_* = \max_{\lVert x \rVert \le 1} \langle s, x \rangle, \qquad\text{so that}\qquad
# \langle s, x \rangle \le \lVert s \rVert_*\,\lVert x \rVert.
# $$
#
# The second statement is Hölder's inequality. The Euclidean norm is its own dual, and the 1-norm and the maximum norm are
# each other's. This is why an adversary confined to a ball in one norm turns into a regulariser in the dual norm.

# %% [markdown]
# **Table A.1.** The conjugate pairs that the chapters use.
#
# | $\phi(x)$ | Domain | $\phi^*(s)$ | Where |
# |:--|:--|:--|:--|
# | 0 | $\lVert x \rVert_\infty \le \rho$ | $\rho\,\lVert s \rVert_1$ | [Theorem 3.2](03_robust_optimisation.ipynb#cell-id=theorem-3-2) |
# | 0 | $\lVert x \rVert_2 \le \rho$ | $\rho\,\lVert s \rVert_2$ | [Theorem 3.2](03_robust_optimisation.ipynb#cell-id=theorem-3-2) |
# | 0 | $\Delta_K$ | $\max_k s_k$ | [Proposition 4.1](04_distributional_robustness.ipynb#cell-id=proposition-4-1) |
# | 0 | $0 \le x \le 1/\alpha$ | $\max\{s, 0\}/\alpha$ | [Proposition 4.3](04_distributional_robustness.ipynb#cell-id=proposition-4-3) |
# | $\lambda\,\mathrm{KL}(x\,\Vert\,q)$ | $\Delta_K$ | $\lambda \log \sum_k q_k\,e^{s_k/\lambda}$ | [Proposition 5.2](05_kl_divergence.ipynb#cell-id=proposition-5-2) |
# | $x \log x - x$ | $x \ge 0$ | $e^s$ | [Proposition 5.5](05_kl_divergence.ipynb#cell-id=proposition-5-5) |

# %% jupyter={"source_hidden": true} tags=["folded"]
# Verify the numbers in the text
if at_defaults:
    dual = dual_functions["convex"]
    actual = [primal_values["convex"], dual.max(), multipliers[dual.argmax()]]
    assert_close(actual, [1, 1, 2], "v*, d* and the multiplier of the convex example")
    gap = primal_values["with a bump"] - dual_functions["with a bump"].max()
    assert gap > 0.5, f"duality gap with a bump: {gap}"
    assert 0 < (mu > 1e-4).sum() < 20, f"the KKT check needs zero and positive multipliers: {mu}"
    actual = [M.max(axis=1).min(), M.min(axis=0).max(), game_value]
    assert_close(actual, [3, 1, 2], "pure min-max, pure max-min and value of the game")
    actual = [row_strategy, column_strategy]
    assert_close(actual, [[1 / 3, 2 / 3], [1 / 2, 1 / 2]], "saddle point of the game")
    assert_close(conjugate, np.exp(conjugate_slope), "conjugate of x log x - x")

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise A.1 (log-sum-exp).** Without differentiating, show that the WLDR-KL loss [(7.1)](07_lemma_1.ipynb#cell-id=equation-7-1) is convex in the
# logits. Is it strictly convex?

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# For a fixed $p$, the objective $\langle p, u \rangle - \lambda\,\mathrm{KL}(p\,\|\,q)$ is affine in the gaps
# $u$, and the gaps are affine in the logits. The loss is a maximum of such functions, so it is convex by
# Proposition A.1.
#
# It is not strictly convex. Adding a constant to every logit changes no gap, so the loss is flat along that
# line.
#
# </details>

# %% [markdown] tags=["exercise"]
# **Exercise A.2 (when Slater's condition fails).** Minimise $x$ subject to $x^2 \le 0$. Find $v^*$, the dual
# function and $d^*$. Do the KKT conditions hold at the optimum?

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# Only $x = 0$ is feasible, so $v^* = 0$. For $\mu > 0$, the Lagrangian $x + \mu x^2$ has the least value
# $D(\mu) = -1/(4\mu)$, and $D(0) = -\infty$. So $d^* = 0$ and there is no gap, but no multiplier attains it: in
# Figure A.2 the line would be vertical. Stationarity asks for $1 + 2\mu x = 0$, which fails at $x = 0$ for
# every $\mu$.
#
# A KL ball of radius zero behaves in the same way: unless all the costs are equal, no finite temperature
# keeps the adversary at $q$.
#
# </details>

# %% [markdown] tags=["exercise"]
# **Exercise A.3 (projection onto the simplex).** Use the KKT conditions to show that the point of the simplex
# nearest to $a \in \mathbb R^K$ is $x_k = \max(a_k - \nu, 0)$ for some number $\nu$. Then write
# `project_onto_simplex(a)`, which returns it. In machine learning this map is called sparsemax.


# %% tags=["starter"]
def project_onto_simplex(a):
    raise NotImplementedError


# %% tags=["answer"]
def test_project_onto_simplex(function):
    for a in [[0.3, 0.2, 0.4, 0.5], [1.0, 0.6, -2.0], [-9.0, -3.0, -5.0, -7.0, -3.5]]:
        x = cp.Variable(len(a), nonneg=True)
        problem = cp.Problem(cp.Minimize(cp.sum_squares(x - np.array(a))), [cp.sum(x) == 1])
        problem.solve(solver=cp.CLARABEL)
        assert_close(function(np.array(a)), x.value, f"projection of {a}", atol=1e-4)


check_exercise(test_project_onto_simplex, project_onto_simplex)

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# Minimise $\frac12 \|x - a\|^2$, with multipliers $\mu_k \ge 0$ for $-x_k \le 0$ and $\nu$ for $\sum_k x_k = 1$.
# Stationarity gives $x_k = a_k - \nu + \mu_k$. If $x_k > 0$, slackness makes $\mu_k = 0$, so $x_k = a_k - \nu$.
# If $x_k = 0$, then $a_k - \nu = -\mu_k \le 0$. The formula covers both cases.
#
# The sum of the $x_k$ is continuous in $\nu$. It is at least 2 at $\nu = \max_k a_k - 2$, and 0 at
# $\nu = \max_k a_k$, so a root finder can make it 1. Unlike the softmax, this point often has entries that are
# exactly zero.
#
# </details>

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise A.3
from scipy.optimize import brentq


def project_onto_simplex_solution(a):
    nu = brentq(lambda nu: np.maximum(a - nu, 0).sum() - 1, a.max() - 2, a.max())
    return np.maximum(a - nu, 0)


check_exercise(test_project_onto_simplex, project_onto_simplex_solution)

# %% [markdown] tags=["exercise"]
# **Exercise A.4 (maximum entropy).** Among the distributions on the faces $1, \dots, 6$ of a die with a given mean,
# which is nearest to the fair die in KL divergence? Find its form with two multipliers. Then write
# `compute_loaded_die(mean)`, which returns its six probabilities for a mean between 1.1 and 5.9.


# %% tags=["starter"]
def compute_loaded_die(mean):
    raise NotImplementedError


# %% tags=["answer"]
def test_compute_loaded_die(function):
    for mean in [1.5, 3.5, 4.5]:
        p = cp.Variable(6, nonneg=True)
        constraints = [cp.sum(p) == 1, np.arange(1, 7) @ p == mean]
        problem = cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(p, 1 / 6))), constraints)
        problem.solve(solver=cp.CLARABEL)
        assert_close(function(mean), p.value, f"die with mean {mean}", atol=1e-4)


check_exercise(test_compute_loaded_die, compute_loaded_die)

# %% [markdown] tags=["solution"]
# <details><summary>Solution</summary>
#
# Take $\mathcal X$ to be the vectors with positive entries, and minimise $\sum_k p_k \log(6 p_k)$ subject to
# $\sum_k p_k = 1$ and $\sum_k k\,p_k = \text{mean}$. Stationarity reads $\log(6 p_k) + 1 + \nu_1 + \nu_2 k = 0$,
# so $p_k \propto e^{\theta k}$ with $\theta = -\nu_2$. This is the exponential tilt of [chapter 05](05_kl_divergence.ipynb). Its mean
# rises from 1 to 6 with $\theta$, so one $\theta$ fits, and by Theorem A.7 that tilt is optimal. By
# continuity, no distribution with a zero entry does better.
#
# </details>

# %% jupyter={"source_hidden": true} tags=["solution"]
# Solution of Exercise A.4
from scipy.optimize import brentq


def compute_loaded_die_solution(mean):
    faces = np.arange(1, 7)
    return softmax(faces * brentq(lambda theta: softmax(theta * faces) @ faces - mean, -10, 10))


check_exercise(test_compute_loaded_die, compute_loaded_die_solution)

# %% [markdown]
# ## Sources
#
# - Boyd, S. and Vandenberghe, L. (2004). Convex Optimization. *Cambridge University Press*. Convex
#   functions, conjugates, dual norms, duality and Theorem A.6.
# - Li, J. and Lin, G. (2025). Optimization of re-weighted loss function for imbalanced classification
#   under DRO framework. *Application Research of Computers*. The Chinese terms of the glossary.
# - von Neumann, J. (1928). Zur Theorie der Gesellschaftsspiele. *Mathematische Annalen*. The minimax theorem
#   for matrices.
# - Rockafellar, R. T. (1970). Convex Analysis. *Princeton University Press*. The general
#   theory behind Theorem A.6 and Proposition A.10.
# - Sion, M. (1958). On general minimax theorems. *Pacific Journal of Mathematics*. The extension of
#   Theorem A.9.

# %% [markdown]
# ## A.6 Glossary
#
# ### A.6.1 Synonyms in the literature
#
# Operations research, statistics and machine learning each have their own names for the same objects.
#
# **Table A.2.** The book's terms, and others to search for.
#
# | The book's term | Also called | Chapter |
# |:--|:--|:--|
# | class imbalance | long-tailed distribution, when there are many classes | 01 |
# | balanced accuracy | macro-averaged recall; one minus the balanced error rate | 01 |
# | symmetric label noise | uniform label noise | 01 |
# | sample average approximation | empirical risk minimisation | 02 |
# | in-sample cost | training loss; in DRO, the certificate | 02 |
# | out-of-sample cost | risk; test loss; out-of-sample performance | 02 |
# | optimiser's curse | optimistic bias; post-decision surprise | 02 |
# | ambiguity set | distributional uncertainty set | 04 |
# | reference distribution | nominal distribution | 04 |
# | worst-case distribution | extremal distribution; at a saddle point, least favourable distribution | 04 |
# | Wasserstein distance of order 1 | earth mover's distance; Kantorovich-Rubinstein distance | 04 |
# | f-divergence | $\phi$-divergence; Csiszár divergence | 04 |
# | conditional value at risk | expected shortfall; average value at risk; superquantile | 04 |
# | KL divergence | relative entropy | 05 |
# | reverse KL divergence | Burg entropy; likelihood divergence | 05 |
# | exponential tilt | Gibbs or Boltzmann distribution; Esscher transform | 05 |
# | entropic risk | tilted risk; log-sum-exp; up to sign, free energy | 05 |
# | temperature | penalty weight; regularisation parameter | 05 |
# | logit adjustment | balanced softmax, when it is used in the loss | 06 |
# | Fisher consistency | for the 0-1 loss, classification calibration | 08 |
# | transition matrix | noise transition matrix; confusion matrix of the labels | 13 |
# | alpha-divergence | Cressie-Read divergence; power divergence | 16 |
# | label shift | prior probability shift; target shift | 17 |
# | class-conditional conformal prediction | label-conditional or Mondrian conformal prediction | 17 |
# | exponentiated gradients | multiplicative weights; mirror ascent with the entropy | 17 |
# | spurious feature | spurious correlation; shortcut | 17 |
# | Lagrange multiplier | dual variable; shadow price | A |
# | convex conjugate | Fenchel conjugate; Legendre-Fenchel transform | A |
#
# ### A.6.2 The paper's Chinese terms
#
# The paper is in Chinese. These are its terms, in simplified characters, beside the field's English terms and the
# chapter to which each belongs. Where the paper's wording departs from the field's, a literal translation follows in
# quotation marks. For "robust" it writes 稳健, where many authors write 鲁棒, so search for both.

# %% [markdown]
# **Table A.3.** Classes, labels and metrics.
#
# | The field's term | The paper's term | Chapter |
# |:--|:--|:--|
# | imbalanced classification | 不平衡分类 | 01 |
# | imbalance ratio ("imbalance factor", IF) | 不平衡率 | 01 |
# | majority class; minority or rare class | 多数类；少数类 | 01 |
# | binary; multi-class classification | 二元分类；多元分类 | 01 |
# | class overlap | 类重叠 | 01 |
# | small disjuncts | 小间断 | 01 |
# | decision boundary | 决策边界 | 01 |
# | label uncertainty | 标签不确定性 | 01 |
# | label error; noise | 标注错误；噪声 | 01 |
# | top-k accuracy | top-k 准确率 | 01 |
# | precision | 精确率, also 精度 | 01 |
# | recall | 召回率 | 01 |
# | F1 score | F₁ 值 | 01 |
# | macro average | 宏平均 | 01 |
# | mean absolute error; mean squared error | 平均绝对误差；均方误差 | 01 |

# %% [markdown]
# **Table A.4.** Optimisation under uncertainty.
#
# | The field's term | The paper's term | Chapter |
# |:--|:--|:--|
# | decision variable; objective function | 决策变量；目标函数 | 02 |
# | constraint | 约束条件 | 02 |
# | uncertain parameter | 不确定参数 | 02 |
# | probability space; probability measure | 概率空间；概率测度 | 02 |
# | risk functional $H_P$ ("real-valued functional") | 实值泛函 | 02 |
# | stochastic optimisation (SO) | 随机优化 | 02 |
# | robust optimisation (RO) | 稳健优化 | 03 |
# | uncertainty set; ambiguity set (one term for both) | 不确定集合 | 03, 04 |
# | worst case | 最坏情况, also 最不利情况 | 03 |
# | distributionally robust optimisation (DRO) | 分布稳健优化 | 04 |
# | probability mass function | 概率质量函数 | 05 |
# | Kullback-Leibler (KL) divergence | KL 散度 | 05 |
# | Lagrange duality | 拉格朗日对偶性 | A |
# | Lagrangian; Lagrange multiplier | 拉格朗日函数；拉格朗日乘子 | A |
# | Karush-Kuhn-Tucker (KKT) conditions | KKT 条件 | A |

# %% [markdown]
# **Table A.5.** Losses.
#
# | The field's term | The paper's term | Chapter |
# |:--|:--|:--|
# | loss function; cross-entropy | 损失函数；交叉熵 | 06 |
# | re-weighting | 重加权 | 06 |
# | prior information | 先验信息 | 06 |
# | effective number of samples | 有效样本数量 | 06 |
# | cost-sensitive learning | 成本敏感学习 | 06 |
# | symmetry; asymmetry | 对称性；非对称性 | 06 |
# | weighted label distributionally robust (WLDR) loss | 加权标签分布稳健损失 | 07 |
# | logit ("prediction score") | 预测分数 | 07 |
# | logit gap, without the margin ("distribution deviation", $\delta_{k,y}$) | 分布偏差 | 07 |
# | margin $c_y$ | 边际值, also 边缘参数值 | 07 |
# | reference distribution $q$ ("ideal weight distribution", $q_w$) | 理想权重分布 | 07 |
# | adversarial distribution $p$ ("predictive distribution") | 预测分布 | 07 |
# | KL penalty ("regularisation term") | 正则项, also 正则化项 | 07 |
# | temperature $\lambda$ ("regularisation parameter") | 正则化参数 | 07 |
# | lemma; proof | 引理；证明 | 07 |
# | closed-form solution | 闭式表达式, also 闭式解 | 07 |
# | dynamic, adaptive weighting | “动态 + 自适应”的加权策略 | 13 |

# %% [markdown]
# **Table A.6.** Experiments.
#
# | The field's term | The paper's term | Chapter |
# |:--|:--|:--|
# | Monte Carlo method; numerical simulation | 蒙特卡罗方法；数值模拟 | 09 |
# | coefficient matrix; intercept | 系数矩阵；截距项 | 09 |
# | training set; test set | 训练集；测试集 | 10 |
# | learning rate; learning rate decay | 学习速率；学习速率衰减 | 10 |
# | cross-validation | 交叉验证 | 11 |
# | missing value; duplicate; outlier | 缺失值；重复值；异常值 | 11 |
# | iterative imputation | 迭代插补 | 11 |
# | feature selection | 特征筛选 | 11 |
# | continuous variable; categorical variable | 连续变量；分类变量 | 11 |
# | one-hot encoding | one-hot 编码 | 11 |
# | fully connected layer; convolutional layer | 全连接层；卷积层 | 11 |
# | residual block; channel attention | 残差块；通道注意力机制 | 11 |

# %% [markdown] tags=["subject-index"]
# ## Subject index
#
# Each link leads to a section that defines the term.
#
# - 0-1 loss: [17.3](17_label_shift.ipynb#17.3-Divergence-balls-over-examples)
# - ablation: [12.4](12_claims.ipynb#12.4-The-simulation:-C5-to-C7)
# - ablation study: [10.5](10_simulation_study.ipynb#10.5-An-ablation-of-the-lead), [13.6](13_noisy_labels.ipynb#13.6-Sharpening-against-memorisation)
# - absolute continuity: [5.1](05_kl_divergence.ipynb#5.1-KL-divergence-and-Gibbs'-inequality)
# - accuracy paradox: [1.1](01_rare_classes.ipynb#1.1-The-accuracy-paradox)
# - adaptive WLDR-KL loss: [13.4](13_noisy_labels.ipynb#13.4-Forward-correction)
# - additive smoothing: [5.2](05_kl_divergence.ipynb#5.2-The-direction-of-the-divergence)
# - adversarial risk: [17.3](17_label_shift.ipynb#17.3-Divergence-balls-over-examples)
# - adversarial training: [03 Exercises](03_robust_optimisation.ipynb#Exercises), [18.3](18_regularisation.ipynb#18.3-Wasserstein-DRO)
# - ALDR-KL loss: [13.3](13_noisy_labels.ipynb#13.3-Adaptive-temperatures:-ALDR-KL)
# - aleatoric uncertainty: [9.5](09_simulator.ipynb#9.5-Limitations-of-the-simulator)
# - alpha-divergence: [16.1](16_f_divergences.ipynb#16.1-A-family-of-penalties)
# - ambiguity set: [4.1](04_distributional_robustness.ipynb#4.1-Ambiguity-sets)
# - anchor point: [13.5](13_noisy_labels.ipynb#13.5-Estimating-the-transition-matrix)
# - area under the ROC curve: [15.6](15_deep_networks.ipynb#15.6-Finding-wrong-labels)
# - asymmetric loss: [6.3](06_reweighted_losses.ipynb#6.3-Noise-tolerant-losses)
# - balanced accuracy: [0.4](00_preface.ipynb#0.4-The-WLDR-KL-loss), [1.4](01_rare_classes.ipynb#1.4-Evaluation-metrics)
# - balanced softmax: [8.2](08_what_the_loss_learns.ipynb#8.2-With-no-margin,-the-loss-is-logit-adjustment)
# - batch CVaR: [18.4](18_regularisation.ipynb#18.4-Training-with-minibatches)
# - batch normalisation: [11.3](11_real_data.ipynb#11.3-The-residual-network)
# - Bayes error: [9.3](09_simulator.ipynb#9.3-Bayes-rules-and-Bayes-optimal-scores)
# - Bayes-optimal rule: [1.1](01_rare_classes.ipynb#1.1-The-accuracy-paradox)
# - Bayes-optimal score: [9.3](09_simulator.ipynb#9.3-Bayes-rules-and-Bayes-optimal-scores)
# - Bayes rule: [8.4](08_what_the_loss_learns.ipynb#8.4-Bayes-rules-and-label-shift), [9.3](09_simulator.ipynb#9.3-Bayes-rules-and-Bayes-optimal-scores)
# - Bernstein's inequality: [18.2](18_regularisation.ipynb#18.2-Choosing-the-radius)
# - Bonferroni correction: [10.2](10_simulation_study.ipynb#10.2-Paired-comparisons), [13.7](13_noisy_labels.ipynb#13.7-The-noise-study:-fixed-losses)
# - box uncertainty set: [3.4](03_robust_optimisation.ipynb#3.4-Box,-budget-and-ellipsoidal-uncertainty-sets)
# - Brier score: [1.4](01_rare_classes.ipynb#1.4-Evaluation-metrics)
# - budget uncertainty set: [3.4](03_robust_optimisation.ipynb#3.4-Box,-budget-and-ellipsoidal-uncertainty-sets)
# - calibration: [14.3](14_your_own_data.ipynb#14.3-Calibration)
# - catastrophic cancellation: [7.7](07_lemma_1.ipynb#7.7-Numerical-stability)
# - certificate of optimality: [7.5](07_lemma_1.ipynb#7.5-Duality-and-a-certificate-of-optimality)
# - chance constraint: [3.6](03_robust_optimisation.ipynb#3.6-Choosing-the-radius:-probabilistic-guarantees)
# - change-of-measure inequality: [5.4](05_kl_divergence.ipynb#5.4-Convex-conjugates-and-the-Donsker-Varadhan-formula)
# - channel attention: [11.3](11_real_data.ipynb#11.3-The-residual-network)
# - chi-squared ball: [18.1](18_regularisation.ipynb#18.1-Variance-regularisation)
# - class-conditional coverage: [17.5](17_label_shift.ipynb#17.5-Class-conditional-conformal-prediction)
# - class-conditional label noise: [13.1](13_noisy_labels.ipynb#13.1-Class-conditional-label-noise)
# - class imbalance: [0.3](00_preface.ipynb#0.3-Class-imbalance)
# - class overlap: [1.2](01_rare_classes.ipynb#1.2-Forms-of-class-imbalance)
# - class prior: [1.1](01_rare_classes.ipynb#1.1-The-accuracy-paradox)
# - common random numbers: [10.2](10_simulation_study.ipynb#10.2-Paired-comparisons)
# - compact set: [A.2](A_appendix.ipynb#A.2-Existence-of-optima)
# - complementary slackness: [A.3](A_appendix.ipynb#A.3-Lagrange-duality)
# - conditional risk: [6.2](06_reweighted_losses.ipynb#6.2-Re-weighted-losses-for-class-imbalance)
# - conditional value at risk: [4.3](04_distributional_robustness.ipynb#4.3-f-divergences-and-CVaR)
# - confident learning: [13.8](13_noisy_labels.ipynb#13.8-Rivals,-on-held-out-tables)
# - confirmation bias: [13.6](13_noisy_labels.ipynb#13.6-Sharpening-against-memorisation)
# - confounding: [10.5](10_simulation_study.ipynb#10.5-An-ablation-of-the-lead), [12.4](12_claims.ipynb#12.4-The-simulation:-C5-to-C7)
# - confusable-class noise: [15.3](15_deep_networks.ipynb#15.3-Long-tailed-Fashion-MNIST)
# - confusion matrix: [1.4](01_rare_classes.ipynb#1.4-Evaluation-metrics)
# - convex conjugate: [6.5](06_reweighted_losses.ipynb#6.5-Label-distributionally-robust-losses), [7.6](07_lemma_1.ipynb#7.6-Properties-of-the-loss), [16.2](16_f_divergences.ipynb#16.2-Conjugate-duality), [A.5](A_appendix.ipynb#A.5-Convex-conjugates-and-dual-norms)
# - convex function: [A.1](A_appendix.ipynb#A.1-Convex-sets-and-functions)
# - convex set: [A.1](A_appendix.ipynb#A.1-Convex-sets-and-functions)
# - corrected resampled t interval: [11.5](11_real_data.ipynb#11.5-Confidence-intervals-for-overlapping-splits)
# - corrected resampled t-test: [13.7](13_noisy_labels.ipynb#13.7-The-noise-study:-fixed-losses)
# - correlation filter: [11.2](11_real_data.ipynb#11.2-Preprocessing-without-leakage)
# - cost matrix: [14.4](14_your_own_data.ipynb#14.4-Precision-recall-curves-and-costs)
# - cost-sensitive learning: [12.7](12_claims.ipynb#12.7-Other-readings-of-the-loss)
# - count error: [9.2](09_simulator.ipynb#9.2-Sampling-error-in-the-class-counts)
# - coverage: [4.7](04_distributional_robustness.ipynb#4.7-Out-of-sample-performance)
# - Cressie-Read divergence: [16.1](16_f_divergences.ipynb#16.1-A-family-of-penalties)
# - critical ratio: [2.2](02_stochastic_optimisation.ipynb#2.2-Minimising-the-expected-cost)
# - cross-entropy: [6.1](06_reweighted_losses.ipynb#6.1-Loss-gradients)
# - cross-validation: [14.6](14_your_own_data.ipynb#14.6-Comparing-methods-by-cross-validation)
# - Danskin's theorem: [7.6](07_lemma_1.ipynb#7.6-Properties-of-the-loss)
# - data-generating process: [9.1](09_simulator.ipynb#9.1-The-data-generating-process)
# - data leakage: [10.8](10_simulation_study.ipynb#10.8-Rerunning-and-extending-the-study), [11.2](11_real_data.ipynb#11.2-Preprocessing-without-leakage), [14.1](14_your_own_data.ipynb#14.1-Reading-and-splitting-a-table)
# - decision boundary: [1.3](01_rare_classes.ipynb#1.3-The-decision-boundary-under-imbalance)
# - decision threshold: [8.8](08_what_the_loss_learns.ipynb#8.8-Margins-and-the-decision-threshold)
# - difference in differences: [12.6](12_claims.ipynb#12.6-Label-noise:-C11)
# - distributional and outlier robust optimisation: [18.5](18_regularisation.ipynb#18.5-Wrong-labels-and-trimming)
# - distributionally robust optimisation: [4.1](04_distributional_robustness.ipynb#4.1-Ambiguity-sets)
# - distribution shift: [4.7](04_distributional_robustness.ipynb#4.7-Out-of-sample-performance)
# - Donsker-Varadhan formula: [5.4](05_kl_divergence.ipynb#5.4-Convex-conjugates-and-the-Donsker-Varadhan-formula)
# - dual CVaR objective: [18.4](18_regularisation.ipynb#18.4-Training-with-minibatches)
# - dual function: [7.5](07_lemma_1.ipynb#7.5-Duality-and-a-certificate-of-optimality), [A.3](A_appendix.ipynb#A.3-Lagrange-duality)
# - duality gap: [7.5](07_lemma_1.ipynb#7.5-Duality-and-a-certificate-of-optimality), [A.3](A_appendix.ipynb#A.3-Lagrange-duality)
# - dual norm: [3.4](03_robust_optimisation.ipynb#3.4-Box,-budget-and-ellipsoidal-uncertainty-sets), [4.1](04_distributional_robustness.ipynb#4.1-Ambiguity-sets), [A.5](A_appendix.ipynb#A.5-Convex-conjugates-and-dual-norms)
# - early learning: [15.1](15_deep_networks.ipynb#15.1-Learning-curves-under-label-noise)
# - early-learning regularisation: [15.3](15_deep_networks.ipynb#15.3-Long-tailed-Fashion-MNIST)
# - early stopping: [14.8](14_your_own_data.ipynb#14.8-Inside-the-classifier), [15.3](15_deep_networks.ipynb#15.3-Long-tailed-Fashion-MNIST)
# - effective number of samples: [6.2](06_reweighted_losses.ipynb#6.2-Re-weighted-losses-for-class-imbalance)
# - ellipsoidal uncertainty set: [3.4](03_robust_optimisation.ipynb#3.4-Box,-budget-and-ellipsoidal-uncertainty-sets)
# - EM algorithm: [13.5](13_noisy_labels.ipynb#13.5-Estimating-the-transition-matrix)
# - empirical Bernstein bound: [18.2](18_regularisation.ipynb#18.2-Choosing-the-radius)
# - empirical distribution: [2.3](02_stochastic_optimisation.ipynb#2.3-Sample-average-approximation)
# - empirical risk minimisation: [2.7](02_stochastic_optimisation.ipynb#2.7-Empirical-risk-minimisation), [17.4](17_label_shift.ipynb#17.4-Group-DRO)
# - ensemble: [14.8](14_your_own_data.ipynb#14.8-Inside-the-classifier)
# - entmax: [16.3](16_f_divergences.ipynb#16.3-Sparsemax-and-the-top-k-hinge)
# - entropic risk: [5.3](05_kl_divergence.ipynb#5.3-The-Gibbs-variational-principle)
# - entropic value at risk: [5.5](05_kl_divergence.ipynb#5.5-KL-balls-and-KL-penalties)
# - epigraph form: [3.1](03_robust_optimisation.ipynb#3.1-Minimising-the-worst-case-cost)
# - equivalence test: [12.5](12_claims.ipynb#12.5-The-real-data:-C8-to-C10,-C12-and-C13)
# - excess cost: [2.4](02_stochastic_optimisation.ipynb#2.4-The-optimiser's-curse)
# - expectation-maximisation: [17.2](17_label_shift.ipynb#17.2-Estimating-the-new-prior)
# - expected cost: [2.2](02_stochastic_optimisation.ipynb#2.2-Minimising-the-expected-cost)
# - expected value of perfect information: [2.2](02_stochastic_optimisation.ipynb#2.2-Minimising-the-expected-cost)
# - experimental protocol: [10.1](10_simulation_study.ipynb#10.1-Two-experimental-protocols)
# - exponential cone: [5.6](05_kl_divergence.ipynb#5.6-The-newsvendor-under-KL-ambiguity)
# - exponential tilting: [5.3](05_kl_divergence.ipynb#5.3-The-Gibbs-variational-principle)
# - exponentiated gradient: [17.4](17_label_shift.ipynb#17.4-Group-DRO)
# - extreme value theorem: [A.2](A_appendix.ipynb#A.2-Existence-of-optima)
# - F1 score: [1.4](01_rare_classes.ipynb#1.4-Evaluation-metrics)
# - false negative: [8.1](08_what_the_loss_learns.ipynb#8.1-False-negatives-and-false-positives)
# - false positive: [8.1](08_what_the_loss_learns.ipynb#8.1-False-negatives-and-false-positives)
# - family-wise error rate: [10.2](10_simulation_study.ipynb#10.2-Paired-comparisons)
# - f-divergence: [4.3](04_distributional_robustness.ipynb#4.3-f-divergences-and-CVaR), [16.1](16_f_divergences.ipynb#16.1-A-family-of-penalties)
# - Fenchel-Young inequality: [A.5](A_appendix.ipynb#A.5-Convex-conjugates-and-dual-norms)
# - Fenchel-Young loss: [6.5](06_reweighted_losses.ipynb#6.5-Label-distributionally-robust-losses), [7.6](07_lemma_1.ipynb#7.6-Properties-of-the-loss), [16.4](16_f_divergences.ipynb#16.4-Fenchel-Young-losses)
# - Fisher consistency: [6.2](06_reweighted_losses.ipynb#6.2-Re-weighted-losses-for-class-imbalance), [8.4](08_what_the_loss_learns.ipynb#8.4-Bayes-rules-and-label-shift)
# - flip probability: [14.8](14_your_own_data.ipynb#14.8-Inside-the-classifier)
# - focal loss: [6.2](06_reweighted_losses.ipynb#6.2-Re-weighted-losses-for-class-imbalance)
# - forward correction: [13.4](13_noisy_labels.ipynb#13.4-Forward-correction)
# - full-batch training: [12.8](12_claims.ipynb#12.8-Weights-on-the-KL-term)
# - gap: [6.5](06_reweighted_losses.ipynb#6.5-Label-distributionally-robust-losses)
# - generalised cross-entropy: [6.3](06_reweighted_losses.ipynb#6.3-Noise-tolerant-losses)
# - generalised empirical likelihood: [18.2](18_regularisation.ipynb#18.2-Choosing-the-radius)
# - generator of an f-divergence: [16.1](16_f_divergences.ipynb#16.1-A-family-of-penalties)
# - Gibbs distribution: [7.3](07_lemma_1.ipynb#7.3-The-closed-form)
# - Gibbs' inequality: [5.1](05_kl_divergence.ipynb#5.1-KL-divergence-and-Gibbs'-inequality)
# - Gibbs variational principle: [5.3](05_kl_divergence.ipynb#5.3-The-Gibbs-variational-principle)
# - gradient boosting: [14.10](14_your_own_data.ipynb#14.10-A-benchmark-against-other-classifiers)
# - group DRO: [17.4](17_label_shift.ipynb#17.4-Group-DRO)
# - group re-weighting: [17.4](17_label_shift.ipynb#17.4-Group-DRO)
# - hinge loss: [6.3](06_reweighted_losses.ipynb#6.3-Noise-tolerant-losses)
# - Hoeffding's inequality: [3.6](03_robust_optimisation.ipynb#3.6-Choosing-the-radius:-probabilistic-guarantees)
# - Hoeffding's lemma: [7.6](07_lemma_1.ipynb#7.6-Properties-of-the-loss)
# - identifiability: [13.5](13_noisy_labels.ipynb#13.5-Estimating-the-transition-matrix)
# - imbalance ratio: [1.1](01_rare_classes.ipynb#1.1-The-accuracy-paradox)
# - imputation: [14.2](14_your_own_data.ipynb#14.2-Fitting-the-classifier)
# - inductive bias: [14.8](14_your_own_data.ipynb#14.8-Inside-the-classifier)
# - inner maximisation: [7.1](07_lemma_1.ipynb#7.1-The-inner-maximisation)
# - in-sample cost: [2.3](02_stochastic_optimisation.ipynb#2.3-Sample-average-approximation)
# - instance-dependent label noise: [13.1](13_noisy_labels.ipynb#13.1-Class-conditional-label-noise)
# - intercept: [9.1](09_simulator.ipynb#9.1-The-data-generating-process)
# - inverse transform sampling: [9.1](09_simulator.ipynb#9.1-The-data-generating-process)
# - iterative imputation: [11.2](11_real_data.ipynb#11.2-Preprocessing-without-leakage)
# - iterative scaling: [9.1](09_simulator.ipynb#9.1-The-data-generating-process)
# - Jensen's inequality: [A.1](A_appendix.ipynb#A.1-Convex-sets-and-functions)
# - Karush-Kuhn-Tucker conditions: [A.3](A_appendix.ipynb#A.3-Lagrange-duality)
# - KL ball: [5.5](05_kl_divergence.ipynb#5.5-KL-balls-and-KL-penalties)
# - KL penalty: [5.3](05_kl_divergence.ipynb#5.3-The-Gibbs-variational-principle)
# - Kullback-Leibler divergence: [5.1](05_kl_divergence.ipynb#5.1-KL-divergence-and-Gibbs'-inequality)
# - label-distributionally robust loss: [6.5](06_reweighted_losses.ipynb#6.5-Label-distributionally-robust-losses)
# - label error detection: [14.9](14_your_own_data.ipynb#14.9-The-probability-that-a-label-is-wrong), [15.6](15_deep_networks.ipynb#15.6-Finding-wrong-labels)
# - label shift: [01 Exercises](01_rare_classes.ipynb#Exercises), [8.4](08_what_the_loss_learns.ipynb#8.4-Bayes-rules-and-label-shift), [9.3](09_simulator.ipynb#9.3-Bayes-rules-and-Bayes-optimal-scores)
# - label shift estimation: [17.2](17_label_shift.ipynb#17.2-Estimating-the-new-prior)
# - Lagrange multiplier: [3.4](03_robust_optimisation.ipynb#3.4-Box,-budget-and-ellipsoidal-uncertainty-sets), [4.2](04_distributional_robustness.ipynb#4.2-Optimal-transport-and-duality)
# - Lagrangian: [A.3](A_appendix.ipynb#A.3-Lagrange-duality)
# - latent factor: [9.1](09_simulator.ipynb#9.1-The-data-generating-process)
# - lead over the best baseline: [12.2](12_claims.ipynb#12.2-An-interval-for-the-lead-over-the-best-baseline)
# - learning curve: [15.1](15_deep_networks.ipynb#15.1-Learning-curves-under-label-noise)
# - least favourable distribution: [4.2](04_distributional_robustness.ipynb#4.2-Optimal-transport-and-duality)
# - least favourable prior: [17.1](17_label_shift.ipynb#17.1-Worst-class-recall)
# - linear programme: [3.1](03_robust_optimisation.ipynb#3.1-Minimising-the-worst-case-cost), [A.4](A_appendix.ipynb#A.4-Linear-programmes-and-saddle-points)
# - link function: [8.6](08_what_the_loss_learns.ipynb#8.6-The-link-function)
# - Lipschitz constant: [18.3](18_regularisation.ipynb#18.3-Wasserstein-DRO)
# - logit: [0.4](00_preface.ipynb#0.4-The-WLDR-KL-loss), [6.1](06_reweighted_losses.ipynb#6.1-Loss-gradients)
# - logit adjustment: [1.3](01_rare_classes.ipynb#1.3-The-decision-boundary-under-imbalance), [6.2](06_reweighted_losses.ipynb#6.2-Re-weighted-losses-for-class-imbalance)
# - logit gap: [7.1](07_lemma_1.ipynb#7.1-The-inner-maximisation)
# - logit normalisation: [8.9](08_what_the_loss_learns.ipynb#8.9-Normalised-logits)
# - logit offset: [7.6](07_lemma_1.ipynb#7.6-Properties-of-the-loss)
# - log-linear pooling: [14.8](14_your_own_data.ipynb#14.8-Inside-the-classifier)
# - log-sum-exp: [5.3](05_kl_divergence.ipynb#5.3-The-Gibbs-variational-principle), [7.3](07_lemma_1.ipynb#7.3-The-closed-form)
# - log-sum-exp trick: [7.7](07_lemma_1.ipynb#7.7-Numerical-stability)
# - long-tailed distribution: [15.1](15_deep_networks.ipynb#15.1-Learning-curves-under-label-noise)
# - macro average: [1.4](01_rare_classes.ipynb#1.4-Evaluation-metrics)
# - majority rule: [11.6](11_real_data.ipynb#11.6-The-full-study-and-its-limits)
# - margin: [0.4](00_preface.ipynb#0.4-The-WLDR-KL-loss), [6.2](06_reweighted_losses.ipynb#6.2-Re-weighted-losses-for-class-imbalance)
# - marginal coverage: [17.5](17_label_shift.ipynb#17.5-Class-conditional-conformal-prediction)
# - memorisation: [13.5](13_noisy_labels.ipynb#13.5-Estimating-the-transition-matrix)
# - minibatch bias: [4.8](04_distributional_robustness.ipynb#4.8-Minibatch-bias)
# - minimax regret: [3.1](03_robust_optimisation.ipynb#3.1-Minimising-the-worst-case-cost)
# - minimax rule: [17.1](17_label_shift.ipynb#17.1-Worst-class-recall)
# - minimax theorem: [A.4](A_appendix.ipynb#A.4-Linear-programmes-and-saddle-points)
# - moment ambiguity set: [4.4](04_distributional_robustness.ipynb#4.4-Moment-ambiguity-sets)
# - multinomial logistic model: [9.1](09_simulator.ipynb#9.1-The-data-generating-process)
# - mutation testing: [7.4](07_lemma_1.ipynb#7.4-Testing-the-closed-form-against-a-solver)
# - newsvendor problem: [2.1](02_stochastic_optimisation.ipynb#2.1-The-newsvendor-problem)
# - next-class noise: [13.1](13_noisy_labels.ipynb#13.1-Class-conditional-label-noise)
# - noise tolerance: [6.3](06_reweighted_losses.ipynb#6.3-Noise-tolerant-losses)
# - noisy posterior: [13.2](13_noisy_labels.ipynb#13.2-Logit-adjustment-under-label-noise)
# - nominal value: [3.2](03_robust_optimisation.ipynb#3.2-The-price-of-robustness)
# - nonconformity score: [17.5](17_label_shift.ipynb#17.5-Class-conditional-conformal-prediction)
# - one-hot encoding: [11.2](11_real_data.ipynb#11.2-Preprocessing-without-leakage), [14.2](14_your_own_data.ipynb#14.2-Fitting-the-classifier)
# - optimiser's curse: [2.4](02_stochastic_optimisation.ipynb#2.4-The-optimiser's-curse)
# - outlier: [18.5](18_regularisation.ipynb#18.5-Wrong-labels-and-trimming)
# - out-of-fold prediction: [14.8](14_your_own_data.ipynb#14.8-Inside-the-classifier)
# - out-of-sample cost: [2.3](02_stochastic_optimisation.ipynb#2.3-Sample-average-approximation)
# - out-of-sample disappointment: [2.5](02_stochastic_optimisation.ipynb#2.5-Convergence-of-SAA), [4.7](04_distributional_robustness.ipynb#4.7-Out-of-sample-performance)
# - overage cost: [2.1](02_stochastic_optimisation.ipynb#2.1-The-newsvendor-problem)
# - overfitting: [11.3](11_real_data.ipynb#11.3-The-residual-network)
# - overparameterised network: [15.1](15_deep_networks.ipynb#15.1-Learning-curves-under-label-noise)
# - paired comparison: [10.2](10_simulation_study.ipynb#10.2-Paired-comparisons), [14.6](14_your_own_data.ipynb#14.6-Comparing-methods-by-cross-validation)
# - partition function: [7.3](07_lemma_1.ipynb#7.3-The-closed-form)
# - perspective: [5.6](05_kl_divergence.ipynb#5.6-The-newsvendor-under-KL-ambiguity)
# - Poisson binomial distribution: [9.2](09_simulator.ipynb#9.2-Sampling-error-in-the-class-counts)
# - population minimiser: [8.3](08_what_the_loss_learns.ipynb#8.3-The-population-minimiser), [16.5](16_f_divergences.ipynb#16.5-The-population-minimiser)
# - positive homogeneity: [16.6](16_f_divergences.ipynb#16.6-A-ball-in-place-of-the-penalty)
# - posterior: [1.1](01_rare_classes.ipynb#1.1-The-accuracy-paradox)
# - post hoc analysis: [12.4](12_claims.ipynb#12.4-The-simulation:-C5-to-C7)
# - post-hoc correction: [10.6](10_simulation_study.ipynb#10.6-What-the-weights-do)
# - post-hoc logit adjustment: [8.5](08_what_the_loss_learns.ipynb#8.5-Decision-boundaries-of-a-fitted-model)
# - precision: [1.4](01_rare_classes.ipynb#1.4-Evaluation-metrics)
# - precision-recall curve: [14.4](14_your_own_data.ipynb#14.4-Precision-recall-curves-and-costs)
# - prediction set: [17.5](17_label_shift.ipynb#17.5-Class-conditional-conformal-prediction)
# - price of robustness: [3.2](03_robust_optimisation.ipynb#3.2-The-price-of-robustness)
# - prior-preserving noise: [13.1](13_noisy_labels.ipynb#13.1-Class-conditional-label-noise)
# - proper composite loss: [8.6](08_what_the_loss_learns.ipynb#8.6-The-link-function)
# - proper scoring rule: [1.4](01_rare_classes.ipynb#1.4-Evaluation-metrics)
# - pseudo-count: [13.5](13_noisy_labels.ipynb#13.5-Estimating-the-transition-matrix)
# - published-baseline protocol: [12.1](12_claims.ipynb#12.1-The-verdicts)
# - random forest: [14.8](14_your_own_data.ipynb#14.8-Inside-the-classifier)
# - randomised rule: [17.1](17_label_shift.ipynb#17.1-Worst-class-recall)
# - realised imbalance ratio: [9.2](09_simulator.ipynb#9.2-Sampling-error-in-the-class-counts)
# - recall: [0.4](00_preface.ipynb#0.4-The-WLDR-KL-loss), [1.4](01_rare_classes.ipynb#1.4-Evaluation-metrics)
# - reference distribution: [0.4](00_preface.ipynb#0.4-The-WLDR-KL-loss), [4.1](04_distributional_robustness.ipynb#4.1-Ambiguity-sets)
# - regret: [2.1](02_stochastic_optimisation.ipynb#2.1-The-newsvendor-problem), [17.4](17_label_shift.ipynb#17.4-Group-DRO)
# - rejection sampling: [9.2](09_simulator.ipynb#9.2-Sampling-error-in-the-class-counts)
# - relative interior: [7.2](07_lemma_1.ipynb#7.2-The-maximiser-is-unique-and-interior)
# - reliability diagram: [14.3](14_your_own_data.ipynb#14.3-Calibration)
# - replicate: [10.1](10_simulation_study.ipynb#10.1-Two-experimental-protocols)
# - researcher degrees of freedom: [10.1](10_simulation_study.ipynb#10.1-Two-experimental-protocols), [12.9](12_claims.ipynb#12.9-Researcher-degrees-of-freedom)
# - residual block: [11.3](11_real_data.ipynb#11.3-The-residual-network)
# - reverse KL divergence: [5.2](05_kl_divergence.ipynb#5.2-The-direction-of-the-divergence)
# - risk functional: [2.6](02_stochastic_optimisation.ipynb#2.6-The-general-stochastic-programme)
# - robust counterpart: [3.5](03_robust_optimisation.ipynb#3.5-Robust-counterparts)
# - robust optimisation: [3.1](03_robust_optimisation.ipynb#3.1-Minimising-the-worst-case-cost)
# - saddle point: [4.2](04_distributional_robustness.ipynb#4.2-Optimal-transport-and-duality), [A.4](A_appendix.ipynb#A.4-Linear-programmes-and-saddle-points)
# - sample average approximation: [2.3](02_stochastic_optimisation.ipynb#2.3-Sample-average-approximation)
# - semi-infinite programme: [3.3](03_robust_optimisation.ipynb#3.3-The-general-robust-problem)
# - sensitivity analysis: [12.5](12_claims.ipynb#12.5-The-real-data:-C8-to-C10,-C12-and-C13)
# - separation margin: [16.4](16_f_divergences.ipynb#16.4-Fenchel-Young-losses)
# - setting: [10.1](10_simulation_study.ipynb#10.1-Two-experimental-protocols)
# - sharpening: [13.6](13_noisy_labels.ipynb#13.6-Sharpening-against-memorisation)
# - signal-to-noise ratio: [15.2](15_deep_networks.ipynb#15.2-Why-correct-labels-are-learnt-first)
# - simultaneous confidence intervals: [12.2](12_claims.ipynb#12.2-An-interval-for-the-lead-over-the-best-baseline)
# - skip connection: [11.3](11_real_data.ipynb#11.3-The-residual-network)
# - Slater's condition: [A.3](A_appendix.ipynb#A.3-Lagrange-duality)
# - smoothed maximum: [0.4](00_preface.ipynb#0.4-The-WLDR-KL-loss), [7.6](07_lemma_1.ipynb#7.6-Properties-of-the-loss)
# - smooth generator: [16.2](16_f_divergences.ipynb#16.2-Conjugate-duality)
# - softmax: [5.3](05_kl_divergence.ipynb#5.3-The-Gibbs-variational-principle), [6.1](06_reweighted_losses.ipynb#6.1-Loss-gradients)
# - sparsemax: [16.3](16_f_divergences.ipynb#16.3-Sparsemax-and-the-top-k-hinge)
# - split conformal prediction: [17.5](17_label_shift.ipynb#17.5-Class-conditional-conformal-prediction)
# - spurious feature: [17.4](17_label_shift.ipynb#17.4-Group-DRO)
# - standard error: [9.4](09_simulator.ipynb#9.4-Sampling-error-on-a-finite-test-set)
# - standard protocol: [12.1](12_claims.ipynb#12.1-The-verdicts)
# - stationary point: [7.2](07_lemma_1.ipynb#7.2-The-maximiser-is-unique-and-interior)
# - stochastic optimisation: [2.2](02_stochastic_optimisation.ipynb#2.2-Minimising-the-expected-cost)
# - stratified cross-validation: [11.4](11_real_data.ipynb#11.4-The-protocol)
# - stratified split: [14.1](14_your_own_data.ipynb#14.1-Reading-and-splitting-a-table)
# - strong duality: [A.3](A_appendix.ipynb#A.3-Lagrange-duality)
# - support function: [3.4](03_robust_optimisation.ipynb#3.4-Box,-budget-and-ellipsoidal-uncertainty-sets)
# - symmetric label noise: [1.5](01_rare_classes.ipynb#1.5-Label-noise)
# - symmetric loss: [6.3](06_reweighted_losses.ipynb#6.3-Noise-tolerant-losses)
# - tail probability: [4.7](04_distributional_robustness.ipynb#4.7-Out-of-sample-performance)
# - target leakage: [11.9](11_real_data.ipynb#11.9-The-effect-of-leakage-and-of-the-filter)
# - temperature: [0.4](00_preface.ipynb#0.4-The-WLDR-KL-loss), [5.3](05_kl_divergence.ipynb#5.3-The-Gibbs-variational-principle)
# - top-1 accuracy: [0.4](00_preface.ipynb#0.4-The-WLDR-KL-loss)
# - top-k accuracy: [1.4](01_rare_classes.ipynb#1.4-Evaluation-metrics)
# - top-k consistency: [8.7](08_what_the_loss_learns.ipynb#8.7-Top-k-consistency)
# - top-k hinge loss: [16.3](16_f_divergences.ipynb#16.3-Sparsemax-and-the-top-k-hinge)
# - total variation distance: [4.1](04_distributional_robustness.ipynb#4.1-Ambiguity-sets)
# - transition matrix: [1.5](01_rare_classes.ipynb#1.5-Label-noise)
# - transport plan: [4.2](04_distributional_robustness.ipynb#4.2-Optimal-transport-and-duality)
# - trimming: [18.5](18_regularisation.ipynb#18.5-Wrong-labels-and-trimming)
# - uncertainty set: [3.1](03_robust_optimisation.ipynb#3.1-Minimising-the-worst-case-cost)
# - underage cost: [2.1](02_stochastic_optimisation.ipynb#2.1-The-newsvendor-problem)
# - uniform convergence: [2.5](02_stochastic_optimisation.ipynb#2.5-Convergence-of-SAA)
# - unit of analysis: [13.8](13_noisy_labels.ipynb#13.8-Rivals,-on-held-out-tables)
# - upper confidence bound: [18.2](18_regularisation.ipynb#18.2-Choosing-the-radius)
# - value of the stochastic solution: [2.2](02_stochastic_optimisation.ipynb#2.2-Minimising-the-expected-cost)
# - variance regularisation: [18.1](18_regularisation.ipynb#18.1-Variance-regularisation)
# - vectorised training: [10.7](10_simulation_study.ipynb#10.7-Vectorised-training)
# - Wasserstein distance: [4.2](04_distributional_robustness.ipynb#4.2-Optimal-transport-and-duality)
# - Wasserstein DRO: [18.3](18_regularisation.ipynb#18.3-Wasserstein-DRO)
# - weak duality: [A.3](A_appendix.ipynb#A.3-Lagrange-duality)
# - well-specified model: [9.5](09_simulator.ipynb#9.5-Limitations-of-the-simulator)
# - WLDR-KL loss: [0.4](00_preface.ipynb#0.4-The-WLDR-KL-loss), [7.1](07_lemma_1.ipynb#7.1-The-inner-maximisation)
# - worst-class recall: [17.1](17_label_shift.ipynb#17.1-Worst-class-recall)
# - worst-group accuracy: [17.4](17_label_shift.ipynb#17.4-Group-DRO)

# %% [markdown] tags=["index"]
# ## Index of results
#
# | Result | How it is checked |
# |:--|:--|
# | [Proposition 1.1](01_rare_classes.ipynb#cell-id=proposition-1-1) (the boundary moves with $\log r$) | grid search for the threshold with the least error rate |
# | [Proposition 1.2](01_rare_classes.ipynb#cell-id=proposition-1-2) (two averages of recall) | count right answers directly, and score rules that only guess |
# | [Proposition 1.3](01_rare_classes.ipynb#cell-id=proposition-1-3) (the Brier score is strictly proper) | minimise the Brier score of one forecast for all the machines |
# | [Proposition 1.4](01_rare_classes.ipynb#cell-id=proposition-1-4) (noisy class priors) | corrupt a million labels at random, and count |
# | [Proposition 2.1](02_stochastic_optimisation.ipynb#cell-id=proposition-2-1) (critical ratio) | the solver against the quantile, and (2.3) against direct sums |
# | [Theorem 2.2](02_stochastic_optimisation.ipynb#cell-id=theorem-2-2) (the optimiser's curse) | exact expectations over every sample of three days |
# | [Proposition 2.3](02_stochastic_optimisation.ipynb#cell-id=proposition-2-3) (excess cost of SAA) | both sides of (2.6) on random samples of several sizes |
# | [Proposition 2.4](02_stochastic_optimisation.ipynb#cell-id=proposition-2-4) (bias of SAA) | the simulated largest error of the sample cost against its bound |
# | [Proposition 3.1](03_robust_optimisation.ipynb#cell-id=proposition-3-1) (the robust order) | the solver, on 50 demands spread over each of 30 random intervals |
# | [Theorem 3.2](03_robust_optimisation.ipynb#cell-id=theorem-3-2) (three support functions) | the solver plays the adversary, knowing only the definition of each set |
# | [Corollary 3.3](03_robust_optimisation.ipynb#cell-id=corollary-3-3) (robust counterpart) | random robust linear programmes, against a constraint for every point |
# | [Theorem 3.4](03_robust_optimisation.ipynb#cell-id=theorem-3-4) (Hoeffding's inequality) | exact tail probabilities of Rademacher sums, by convolution |
# | [Proposition 4.1](04_distributional_robustness.ipynb#cell-id=proposition-4-1) (DRO lies between SO and RO) | the solver on nested balls, against the sample mean and the largest cost |
# | [Theorem 4.2](04_distributional_robustness.ipynb#cell-id=theorem-4-2) (duality for transport balls) | the primal as posed against (4.3), for random u, q and transport costs |
# | [Proposition 4.3](04_distributional_robustness.ipynb#cell-id=proposition-4-3) (CVaR) | the primal, the minimum over t, and the mean of the sample's worst days |
# | [Proposition 4.4](04_distributional_robustness.ipynb#cell-id=proposition-4-4) (Scarf's order) | linear programmes on a grid, at Scarf's order and on both sides of it |
# | [Lemma 4.5](04_distributional_robustness.ipynb#cell-id=lemma-4-5) (worst cases from tail probabilities) | (4.7) against the solver, for random references and costs of either sign |
# | [Theorem 5.1](05_kl_divergence.ipynb#cell-id=theorem-5-1) (Gibbs' inequality) | the solver minimises the divergence, and 20,000 random pairs test its sign |
# | [Proposition 5.2](05_kl_divergence.ipynb#cell-id=proposition-5-2) (Gibbs variational principle) | the solver on (5.2) as posed, against (5.3), on 16 random problems; central differences of V against the maximiser p\* |
# | [Corollary 5.3](05_kl_divergence.ipynb#cell-id=corollary-5-3) (Donsker-Varadhan formula) | a general-purpose optimiser searches over u, starting from zero |
# | [Theorem 5.4](05_kl_divergence.ipynb#cell-id=theorem-5-4) (duality for KL balls) | the solver on the ball against a search over lambda, on both sides of log(1/Q) |
# | [Proposition 5.5](05_kl_divergence.ipynb#cell-id=proposition-5-5) (conic form of KL-ball DRO) | the conic programme against nested line searches over the order and lambda |
# | [Proposition 6.1](06_reweighted_losses.ipynb#cell-id=proposition-6-1) (a loss is a weight) | autograd through the softmax, for an arbitrary function phi |
# | [Proposition 6.2](06_reweighted_losses.ipynb#cell-id=proposition-6-2) (weights multiply, offsets divide) | minimise the conditional risk numerically |
# | [Proposition 6.3](06_reweighted_losses.ipynb#cell-id=proposition-6-3) (the fourth root) | share out the margins by numerical search, and compare with LDAM's |
# | [Theorem 6.4](06_reweighted_losses.ipynb#cell-id=theorem-6-4) (symmetric losses tolerate symmetric noise) | score random models on clean examples, and on copies with 60% wrong labels |
# | [Proposition 6.5](06_reweighted_losses.ipynb#cell-id=proposition-6-5) (hinge and cross-entropy are LDR losses) | let general solvers play the adversary |
# | [Proposition 6.6](06_reweighted_losses.ipynb#cell-id=proposition-6-6) (temperature rescales the logits) | the identity, then fits to noisy labels with c / lam fixed at 0.5 |
# | [Proposition 7.1](07_lemma_1.ipynb#cell-id=proposition-7-1) (exactly one maximiser) | midpoints lie above chords, and the grid has a single peak |
# | [Proposition 7.2](07_lemma_1.ipynb#cell-id=proposition-7-2) (the maximiser is interior) | in 230 digits, a step inwards raises J at 300 boundary points |
# | [Lemma 7.3](07_lemma_1.ipynb#cell-id=lemma-7-3) (Li and Lin's Lemma 1) | sympy differentiates the Lagrangian and solves for its stationary point; cvxpy solves the maximisation as posed, in 1,000 random problems; the package's loss and maximiser, against the same 1,000 solutions; where rounding is harmless, every form of it agrees with the solver; mpmath at 60 digits, at extreme logits, references and temperatures |
# | [Proposition 7.4](07_lemma_1.ipynb#cell-id=proposition-7-4) (no duality gap) | KKT residuals and the duality gap, for the formula and for the solver |
# | [Corollary 7.5](07_lemma_1.ipynb#cell-id=corollary-7-5) (gradient) | autograd through the loss, against the formula's p\* and the solver's |
# | [Proposition 7.6](07_lemma_1.ipynb#cell-id=proposition-7-6) (limits) | the solver's values obey the bounds, and the loss reaches both limits |
# | [Proposition 7.7](07_lemma_1.ipynb#cell-id=proposition-7-7) (cross-entropy identity) | torch's own cross-entropy and softmax, against the solver's answers; its special cases, against logit adjustment and a conjugate from cvxpy |
# | [Corollary 8.1](08_what_the_loss_learns.ipynb#cell-id=corollary-8-1) (the prior reference is logit adjustment) | values and gradients, against logit adjustment and PyTorch's cross-entropy |
# | [Corollary 8.2](08_what_the_loss_learns.ipynb#cell-id=corollary-8-2) (the reference is an offset) | minimise at 60 random posteriors, with no margin and with a large one; refit with 29 references, against shifting the biases of a single fit |
# | [Proposition 8.3](08_what_the_loss_learns.ipynb#cell-id=proposition-8-3) (Bayes rules) | score every possible rule on a small population |
# | [Theorem 8.4](08_what_the_loss_learns.ipynb#cell-id=theorem-8-4) (the link) | minimise the risk numerically, then recover eta from the logits alone |
# | [Proposition 8.5](08_what_the_loss_learns.ipynb#cell-id=proposition-8-5) (consistency) | compare orderings at numerical minimisers, with five classes |
# | [Proposition 8.6](08_what_the_loss_learns.ipynb#cell-id=proposition-8-6) (margins are worth less than a factor of two) | LDAM's thresholds from autograd, and the bound at numerical minimisers |
# | [Proposition 8.7](08_what_the_loss_learns.ipynb#cell-id=proposition-8-7) (when the minimiser is out of reach) | minimise with and without normalisation, on both sides of the limit |
# | [Proposition 8.8](08_what_the_loss_learns.ipynb#cell-id=proposition-8-8) (normalisation keeps the direction) | search a grid of all normalised scores, at 300 posteriors for each loss |
# | [Proposition 9.1](09_simulator.ipynb#cell-id=proposition-9-1) (any class prior can be reached) | BFGS on the convex function, from two starts, against iterative scaling; the package's data set has the target prior, and our logits |
# | [Proposition 9.2](09_simulator.ipynb#cell-id=proposition-9-2) (the size of the count error) | the moments of the counts in 1,000 independent draws of the labels |
# | [Proposition 9.3](09_simulator.ipynb#cell-id=proposition-9-3) (the Bayes rule for each metric) | exhaustive search over every prediction, for every example; the expected scores against the mean scores on 100 draws of the labels |
# | [Proposition 10.1](10_simulation_study.ipynb#cell-id=proposition-10-1) (pairing, and many comparisons) | 4,000 simulated studies of 11 methods that are all equally good |
# | [Proposition 10.2](10_simulation_study.ipynb#cell-id=proposition-10-2) (a stack trains as its members would) | one member trained alone in torch.nn, against this stack and the package's |
# | [Proposition 11.1](11_real_data.ipynb#cell-id=proposition-11-1) (correlated splits) | split simulated data sets, and compare the two sides of (11.2) |
# | [Proposition 12.1](12_claims.ipynb#cell-id=proposition-12-1) (an interval for the lead) | simulate studies with a known lead, and count the intervals that miss |
# | [Proposition 13.1](13_noisy_labels.ipynb#cell-id=proposition-13-1) (noise mixes the ratios) | corrupt a large population, and count the ratios at each value of x |
# | [Theorem 13.2](13_noisy_labels.ipynb#cell-id=theorem-13-2) (the adaptive loss in closed form) | solve (13.3) as posed, with each l(f, j) from the solver too |
# | [Corollary 13.3](13_noisy_labels.ipynb#cell-id=corollary-13-3) (forward correction is Fisher consistent) | minimise the risk under noisy labels, and compare with the clean ratios |
# | [Proposition 13.4](13_noisy_labels.ipynb#cell-id=proposition-13-4) (the sharpened loss) | solve (13.5) as posed, and compare with the package's loss and gradient |
# | [Proposition 13.5](13_noisy_labels.ipynb#cell-id=proposition-13-5) (sharpening is consistent without overlap) | search a grid on the simplex, and then try a posterior with overlap |
# | [Proposition 14.1](14_your_own_data.ipynb#cell-id=proposition-14-1) (forward correction re-weights the gradient) | the classifier's loss against wldr\_kl, autograd and gradient descent |
# | [Proposition 15.1](15_deep_networks.ipynb#cell-id=proposition-15-1) (the first gradient is clean on average) | average autograd's gradient over 300 independent corruptions |
# | [Theorem 16.1](16_f_divergences.ipynb#cell-id=theorem-16-1) (duality for f-divergence penalties) | the dual against the solver's primal, and the case of KL against Lemma 7.3; the package's value and gradient, against the solver on 100 random problems |
# | [Corollary 16.2](16_f_divergences.ipynb#cell-id=corollary-16-2) (chi-squared gives a weighted sparsemax) | the solver projects onto the simplex |
# | [Corollary 16.3](16_f_divergences.ipynb#cell-id=corollary-16-3) (a cap gives a top-k hinge) | a linear programme over the capped simplex, against a sort |
# | [Proposition 16.4](16_f_divergences.ipynb#cell-id=proposition-16-4) (gradient and separation margin) | finite differences of the solver's value, and its p around the margin |
# | [Theorem 16.5](16_f_divergences.ipynb#cell-id=theorem-16-5) (every smooth divergence ranks by the same ratio) | the optimiser's logits against (16.9), and the solver's p against eta |
# | [Proposition 16.6](16_f_divergences.ipynb#cell-id=proposition-16-6) (a KL ball fails as a loss) | minimise the risk over \|f\_k\| \<= bound, with the dual of Theorem 5.4 |
# | [Theorem 17.1](17_label_shift.ipynb#cell-id=theorem-17-1) (the minimax rule is a logit adjustment) | both sides of (17.2) solved separately, here and on 12 random populations |
# | [Proposition 17.2](17_label_shift.ipynb#cell-id=proposition-17-2) (maximum likelihood under label shift) | EM against the solver on (17.3), and on an exactly shifted population |
# | [Theorem 17.3](17_label_shift.ipynb#cell-id=theorem-17-3) (a divergence ball keeps the order of classifiers) | the solver re-weights all 15 pairs (x, y) freely, for 25 of the 243 rules |
# | [Theorem 17.4](17_label_shift.ipynb#cell-id=theorem-17-4) (convergence of group DRO) | (17.6) by the solver, against the mean iterate and the bound (17.8) |
# | [Theorem 17.5](17_label_shift.ipynb#cell-id=theorem-17-5) (conformal coverage) | simulated coverage with small calibration sets, and in each Gaussian class |
# | [Proposition 18.1](18_regularisation.ipynb#cell-id=proposition-18-1) (variance regularisation) | the solver on (18.1) against both bounds, on 24 random problems |
# | [Proposition 18.2](18_regularisation.ipynb#cell-id=proposition-18-2) (dual of the chi-squared ball) | bisection on (18.3) against the solver on (18.1), on the same problems |
# | [Theorem 18.3](18_regularisation.ipynb#cell-id=theorem-18-3) (the radius of a confidence bound) | exact coverage for a 0-1 loss with mean 0.2, by summing over the error count |
# | [Lemma 18.4](18_regularisation.ipynb#cell-id=lemma-18-4) (Bernstein's inequality) | exact binomial tails of centred coin tosses, over 60 cases |
# | [Theorem 18.5](18_regularisation.ipynb#cell-id=theorem-18-5) (a finite-sample guarantee) | exact failure probabilities for 0-1 losses, with and without the last term |
# | [Theorem 18.6](18_regularisation.ipynb#cell-id=theorem-18-6) (Wasserstein DRO is norm regularisation) | the transport programme with moves of up to 1,000, against (18.6) |
# | [Proposition 18.7](18_regularisation.ipynb#cell-id=proposition-18-7) (adversarial training of a linear score) | search all corners of the cube around each example, in six dimensions |
# | [Proposition 18.8](18_regularisation.ipynb#cell-id=proposition-18-8) (minibatch CVaR) | exact expectations over every batch of up to five of five examples |
# | [Proposition 18.9](18_regularisation.ipynb#cell-id=proposition-18-9) (CVaR collapses under label noise) | the solver minimises CVaR over free scores, on both sides of the limit |
# | [Proposition 18.10](18_regularisation.ipynb#cell-id=proposition-18-10) (trimmed CVaR) | every subset of 7 of 10 losses, with CVaR from its dual form |
# | [Proposition A.1](A_appendix.ipynb#cell-id=proposition-a-1) (operations that preserve convexity) | 10,000 random chords for each rule, and for a minimum, which must fail |
# | [Proposition A.2](A_appendix.ipynb#cell-id=proposition-a-2) (local minima are global) | random tangents, and descent from 20 starts with and without convexity |
# | [Theorem A.3](A_appendix.ipynb#cell-id=theorem-a-3) (Jensen's inequality) | 5,000 random averages of three strictly convex functions |
# | [Theorem A.4](A_appendix.ipynb#cell-id=theorem-a-4) (Weierstrass's extreme value theorem) | the only possible maximisers of 100 polynomials, against a bracket on the supremum |
# | [Proposition A.5](A_appendix.ipynb#cell-id=proposition-a-5) (weak duality) | the dual function at 301 multipliers against the primal value, convex or not |
# | [Theorem A.6](A_appendix.ipynb#cell-id=theorem-a-6) (strong duality under Slater's condition) | cvxpy solves 20 primal problems, and SciPy solves their duals |
# | [Theorem A.7](A_appendix.ipynb#cell-id=theorem-a-7) (Karush-Kuhn-Tucker conditions) | cvxpy's minimisers and SciPy's multipliers, found apart, satisfy (A.4) together |
# | [Corollary A.8](A_appendix.ipynb#cell-id=corollary-a-8) (linear programming duality) | the two sides of (A.5) solved as unrelated programmes, 20 times |
# | [Theorem A.9](A_appendix.ipynb#cell-id=theorem-a-9) (minimax theorem) | each player's problem solved separately, for matrices and for convex costs |
# | [Proposition A.10](A_appendix.ipynb#cell-id=proposition-a-10) (Fenchel-Young inequality) | conjugate twice on a grid, which recovers convex functions and not a wavy one |

# %% [markdown] tags=["bibliography"]
# ## Bibliography
#
# - Agarwal, A., Tan, Y. S., Ronen, O., Singh, C. and Yu, B. (2022). Hierarchical shrinkage: improving the accuracy and interpretability of tree-based models. *International Conference on Machine Learning*. Cited in [14](14_your_own_data.ipynb).
# - Ahmadi-Javid, A. (2012). Entropic value-at-risk: a new coherent risk measure. *Journal of Optimization Theory and Applications*. Cited in [05](05_kl_divergence.ipynb).
# - Alexandari, A., Kundaje, A. and Shrikumar, A. (2020). Maximum likelihood with bias-corrected calibration is hard-to-beat at label shift adaptation. *International Conference on Machine Learning*. Cited in [17](17_label_shift.ipynb).
# - Arrow, K. J., Harris, T. and Marschak, J. (1951). Optimal inventory policy. *Econometrica*. Cited in [02](02_stochastic_optimisation.ipynb).
# - Ben-Tal, A. and Nemirovski, A. (1999). Robust solutions of uncertain linear programs. *Operations Research Letters*. Cited in [03](03_robust_optimisation.ipynb).
# - Ben-Tal, A., El Ghaoui, L. and Nemirovski, A. (2009). Robust Optimization. *Princeton University Press*. Cited in [03](03_robust_optimisation.ipynb).
# - Ben-Tal, A., den Hertog, D., De Waegenaere, A., Melenberg, B. and Rennen, G. (2013). Robust solutions of optimization problems affected by uncertain probabilities. *Management Science*. Cited in [04](04_distributional_robustness.ipynb).
# - Bertsimas, D. and Sim, M. (2004). The price of robustness. *Operations Research*. Cited in [03](03_robust_optimisation.ipynb).
# - Birge, J. R. and Louveaux, F. (2011). Introduction to Stochastic Programming, second edition. *Springer*. Cited in [02](02_stochastic_optimisation.ipynb).
# - Blanchard, P., Higham, D. J. and Higham, N. J. (2021). Accurately computing the log-sum-exp and softmax functions. *IMA Journal of Numerical Analysis*. Cited in [07](07_lemma_1.ipynb).
# - Blondel, M., Martins, A. F. T. and Niculae, V. (2020). Learning with Fenchel-Young losses. *Journal of Machine Learning Research*. Cited in [06](06_reweighted_losses.ipynb), [07](07_lemma_1.ipynb), [16](16_f_divergences.ipynb).
# - Boyd, S. and Vandenberghe, L. (2004). Convex Optimization. *Cambridge University Press*. Cited in [07](07_lemma_1.ipynb), [A](A_appendix.ipynb).
# - Brier, G. W. (1950). Verification of forecasts expressed in terms of probability. *Monthly Weather Review*. Cited in [01](01_rare_classes.ipynb).
# - Cao, K., Wei, C., Gaidon, A., Arechiga, N. and Ma, T. (2019). Learning imbalanced datasets with label-distribution-aware margin loss. *Advances in Neural Information Processing Systems*. Cited in [06](06_reweighted_losses.ipynb), [08](08_what_the_loss_learns.ipynb).
# - Cover, T. M. and Thomas, J. A. (2006). Elements of Information Theory, second edition. *Wiley*. Cited in [05](05_kl_divergence.ipynb).
# - Crammer, K. and Singer, Y. (2001). On the algorithmic implementation of multiclass kernel-based vector machines. *Journal of Machine Learning Research*. Cited in [06](06_reweighted_losses.ipynb), [07](07_lemma_1.ipynb).
# - Cressie, N. and Read, T. R. C. (1984). Multinomial goodness-of-fit tests. *Journal of the Royal Statistical Society, Series B*. Cited in [16](16_f_divergences.ipynb).
# - Csiszár, I. (1967). Information-type measures of difference of probability distributions and indirect observations. *Studia Scientiarum Mathematicarum Hungarica*. Cited in [16](16_f_divergences.ipynb).
# - Cui, Y., Jia, M., Lin, T.-Y., Song, Y. and Belongie, S. (2019). Class-balanced loss based on effective number of samples. *IEEE/CVF Conference on Computer Vision and Pattern Recognition*. Cited in [06](06_reweighted_losses.ipynb).
# - Cuturi, M. (2013). Sinkhorn distances: lightspeed computation of optimal transport. *Advances in Neural Information Processing Systems*. Cited in [09](09_simulator.ipynb).
# - Danskin, J. M. (1966). The theory of max-min, with applications. *SIAM Journal on Applied Mathematics*. Cited in [07](07_lemma_1.ipynb).
# - Darroch, J. N. and Ratcliff, D. (1972). Generalized iterative scaling for log-linear models. *Annals of Mathematical Statistics*. Cited in [09](09_simulator.ipynb).
# - Dempster, A. P., Laird, N. M. and Rubin, D. B. (1977). Maximum likelihood from incomplete data via the EM algorithm. *Journal of the Royal Statistical Society, Series B*. Cited in [13](13_noisy_labels.ipynb).
# - Demšar, J. (2006). Statistical comparisons of classifiers over multiple data sets. *Journal of Machine Learning Research*. Cited in [13](13_noisy_labels.ipynb).
# - Detrano, R., Janosi, A., Steinbrunn, W. et al. (1989). International application of a new probability algorithm for the diagnosis of coronary artery disease. *The American Journal of Cardiology*. Cited in [11](11_real_data.ipynb).
# - Diamond, S. and Boyd, S. (2016). CVXPY: a Python-embedded modeling language for convex optimization. *Journal of Machine Learning Research*. Cited in [07](07_lemma_1.ipynb).
# - Ding, T., Angelopoulos, A. N., Bates, S., Jordan, M. I. and Tibshirani, R. J. (2023). Class-conditional conformal prediction with many classes. *Advances in Neural Information Processing Systems*. Cited in [17](17_label_shift.ipynb).
# - Donsker, M. D. and Varadhan, S. R. S. (1975). Asymptotic evaluation of certain Markov process expectations for large time, I. *Communications on Pure and Applied Mathematics*. Cited in [05](05_kl_divergence.ipynb).
# - Duchi, J. C. and Namkoong, H. (2019). Variance-based regularization with convex objectives. *Journal of Machine Learning Research*. Cited in [18](18_regularisation.ipynb).
# - Duchi, J. C. and Namkoong, H. (2021). Learning models with uniform performance via distributionally robust optimization. *The Annals of Statistics*. Cited in [04](04_distributional_robustness.ipynb), [18](18_regularisation.ipynb).
# - Duchi, J. C., Glynn, P. W. and Namkoong, H. (2021). Statistics of robust optimization: a generalized empirical likelihood approach. *Mathematics of Operations Research*. Cited in [18](18_regularisation.ipynb).
# - Elkan, C. (2001). The foundations of cost-sensitive learning. *International Joint Conference on Artificial Intelligence*. Cited in [14](14_your_own_data.ipynb).
# - Fernando, K. R. M. and Tsokos, C. P. (2021). Dynamically weighted balanced loss: class imbalanced learning and confidence calibration of deep neural networks. *IEEE Transactions on Neural Networks and Learning Systems*. Cited in [06](06_reweighted_losses.ipynb).
# - Geurts, P., Ernst, D. and Wehenkel, L. (2006). Extremely randomized trees. *Machine Learning*. Cited in [14](14_your_own_data.ipynb).
# - Ghosh, A., Kumar, H. and Sastry, P. S. (2017). Robust loss functions under label noise for deep neural networks. *AAAI Conference on Artificial Intelligence*. Cited in [06](06_reweighted_losses.ipynb).
# - Gimpel, K. and Smith, N. A. (2010). Softmax-margin CRFs: training log-linear models with cost functions. *North American Chapter of the Association for Computational Linguistics*. Cited in [07](07_lemma_1.ipynb).
# - Gneiting, T. and Raftery, A. E. (2007). Strictly proper scoring rules, prediction, and estimation. *Journal of the American Statistical Association*. Cited in [01](01_rare_classes.ipynb).
# - Gorishniy, Y., Rubachev, I. and Babenko, A. (2022). On embeddings for numerical features in tabular deep learning. *Advances in Neural Information Processing Systems*. Cited in [14](14_your_own_data.ipynb).
# - Goulart, P. J. and Chen, Y. (2024). Clarabel: an interior-point solver for conic programs with quadratic objectives. *arXiv*. Cited in [07](07_lemma_1.ipynb).
# - Grinsztajn, L., Oyallon, E. and Varoquaux, G. (2022). Why do tree-based models still outperform deep learning on typical tabular data? *Advances in Neural Information Processing Systems*. Cited in [14](14_your_own_data.ipynb).
# - Guo, C., Pleiss, G., Sun, Y. and Weinberger, K. Q. (2017). On calibration of modern neural networks. *International Conference on Machine Learning*. Cited in [14](14_your_own_data.ipynb).
# - Han, B., Yao, Q., Yu, X., Niu, G., Xu, M., Hu, W., Tsang, I. and Sugiyama, M. (2018). Co-teaching: robust training of deep neural networks with extremely noisy labels. *Advances in Neural Information Processing Systems*. Cited in [13](13_noisy_labels.ipynb).
# - He, H. and Garcia, E. A. (2009). Learning from imbalanced data. *IEEE Transactions on Knowledge and Data Engineering*. Cited in [01](01_rare_classes.ipynb).
# - He, K., Zhang, X., Ren, S. and Sun, J. (2016). Deep residual learning for image recognition. *IEEE Conference on Computer Vision and Pattern Recognition*. Cited in [11](11_real_data.ipynb).
# - Hoeffding, W. (1963). Probability inequalities for sums of bounded random variables. *Journal of the American Statistical Association*. Cited in [03](03_robust_optimisation.ipynb), [07](07_lemma_1.ipynb).
# - Hu, Z. and Hong, L. J. (2012). Kullback-Leibler divergence constrained distributionally robust optimization. *Optimization Online*. Cited in [05](05_kl_divergence.ipynb).
# - Hu, W., Niu, G., Sato, I. and Sugiyama, M. (2018). Does distributionally robust supervised learning give robust classifiers? *International Conference on Machine Learning*. Cited in [17](17_label_shift.ipynb).
# - Hu, J., Shen, L. and Sun, G. (2018). Squeeze-and-excitation networks. *IEEE Conference on Computer Vision and Pattern Recognition*. Cited in [11](11_real_data.ipynb).
# - Ioffe, S. and Szegedy, C. (2015). Batch normalization: accelerating deep network training by reducing internal covariate shift. *International Conference on Machine Learning*. Cited in [11](11_real_data.ipynb).
# - Kingma, D. P. and Ba, J. (2015). Adam: a method for stochastic optimization. *International Conference on Learning Representations*. Cited in [10](10_simulation_study.ipynb).
# - Kivinen, J. and Warmuth, M. K. (1997). Exponentiated gradient versus gradient descent for linear predictors. *Information and Computation*. Cited in [17](17_label_shift.ipynb).
# - Kleywegt, A. J., Shapiro, A. and Homem-de-Mello, T. (2002). The sample average approximation method for stochastic discrete optimization. *SIAM Journal on Optimization*. Cited in [02](02_stochastic_optimisation.ipynb).
# - Kuhn, D., Shafiee, S. and Wiesemann, W. (2025). Distributionally robust optimization. *Acta Numerica*. Cited in [04](04_distributional_robustness.ipynb), [05](05_kl_divergence.ipynb).
# - Kullback, S. and Leibler, R. A. (1951). On information and sufficiency. *The Annals of Mathematical Statistics*. Cited in [05](05_kl_divergence.ipynb).
# - Lapin, M., Hein, M. and Schiele, B. (2015). Top-k multiclass SVM. *Advances in Neural Information Processing Systems*. Cited in [16](16_f_divergences.ipynb).
# - Lapin, M., Hein, M. and Schiele, B. (2016). Loss functions for top-k error: analysis and insights. *IEEE Conference on Computer Vision and Pattern Recognition*. Cited in [01](01_rare_classes.ipynb).
# - Lemaître, G., Nogueira, F. and Aridas, C. K. (2017). Imbalanced-learn: a Python toolbox to tackle the curse of imbalanced datasets in machine learning. *Journal of Machine Learning Research*. Cited in [14](14_your_own_data.ipynb).
# - Levy, D., Carmon, Y., Duchi, J. C. and Sidford, A. (2020). Large-scale methods for distributionally robust optimization. *Advances in Neural Information Processing Systems*. Cited in [04](04_distributional_robustness.ipynb), [18](18_regularisation.ipynb).
# - Li, J. and Lin, G. (2025). Optimization of re-weighted loss function for imbalanced classification under DRO framework. *Application Research of Computers*. Cited in [00](00_preface.ipynb), [01](01_rare_classes.ipynb), [02](02_stochastic_optimisation.ipynb), [03](03_robust_optimisation.ipynb), [04](04_distributional_robustness.ipynb), [05](05_kl_divergence.ipynb), [06](06_reweighted_losses.ipynb), [07](07_lemma_1.ipynb), [08](08_what_the_loss_learns.ipynb), [09](09_simulator.ipynb), [10](10_simulation_study.ipynb), [11](11_real_data.ipynb), [12](12_claims.ipynb), [13](13_noisy_labels.ipynb), [14](14_your_own_data.ipynb), [15](15_deep_networks.ipynb), [16](16_f_divergences.ipynb), [A](A_appendix.ipynb).
# - Lin, T.-Y., Goyal, P., Girshick, R., He, K. and Dollár, P. (2017). Focal loss for dense object detection. *IEEE International Conference on Computer Vision*. Cited in [06](06_reweighted_losses.ipynb).
# - Lin, F., Fang, X. and Gao, Z. (2022). Distributionally robust optimization: a review on theory and applications. *Numerical Algebra, Control and Optimization*. Cited in [04](04_distributional_robustness.ipynb).
# - Lipton, Z. C., Wang, Y.-X. and Smola, A. (2018). Detecting and correcting for label shift with black box predictors. *International Conference on Machine Learning*. Cited in [17](17_label_shift.ipynb).
# - Liu, T. and Tao, D. (2016). Classification with noisy labels by importance reweighting. *IEEE Transactions on Pattern Analysis and Machine Intelligence*. Cited in [13](13_noisy_labels.ipynb).
# - Liu, S., Niles-Weed, J., Razavian, N. and Fernandez-Granda, C. (2020). Early-learning regularization prevents memorization of noisy labels. *Advances in Neural Information Processing Systems*. Cited in [13](13_noisy_labels.ipynb), [15](15_deep_networks.ipynb).
# - Liu, J., Wang, T., Lam, H., Namkoong, H. and Blanchet, J. (2025). DRO: a Python library for distributionally robust optimization in machine learning. *arXiv*. Cited in [18](18_regularisation.ipynb).
# - Madry, A., Makelov, A., Schmidt, L., Tsipras, D. and Vladu, A. (2018). Towards deep learning models resistant to adversarial attacks. *International Conference on Learning Representations*. Cited in [18](18_regularisation.ipynb).
# - Mak, W.-K., Morton, D. P. and Wood, R. K. (1999). Monte Carlo bounding techniques for determining solution quality in stochastic programs. *Operations Research Letters*. Cited in [02](02_stochastic_optimisation.ipynb).
# - Martins, A. F. T. and Astudillo, R. F. (2016). From softmax to sparsemax: a sparse model of attention and multi-label classification. *International Conference on Machine Learning*. Cited in [16](16_f_divergences.ipynb).
# - Matzka, S. (2020). Explainable artificial intelligence for predictive maintenance applications. *International Conference on Artificial Intelligence for Industries*. Cited in [11](11_real_data.ipynb).
# - Maurer, A. and Pontil, M. (2009). Empirical Bernstein bounds and sample variance penalization. *Conference on Learning Theory*. Cited in [18](18_regularisation.ipynb).
# - Menon, A. K., Jayasumana, S., Rawat, A. S., Jain, H., Veit, A. and Kumar, S. (2021). Long-tail learning via logit adjustment. *International Conference on Learning Representations*. Cited in [00](00_preface.ipynb), [01](01_rare_classes.ipynb), [05](05_kl_divergence.ipynb), [06](06_reweighted_losses.ipynb), [07](07_lemma_1.ipynb), [08](08_what_the_loss_learns.ipynb), [09](09_simulator.ipynb), [10](10_simulation_study.ipynb), [11](11_real_data.ipynb), [12](12_claims.ipynb), [13](13_noisy_labels.ipynb), [14](14_your_own_data.ipynb), [15](15_deep_networks.ipynb), [17](17_label_shift.ipynb).
# - Mohajerin Esfahani, P. and Kuhn, D. (2018). Data-driven distributionally robust optimization using the Wasserstein metric: performance guarantees and tractable reformulations. *Mathematical Programming*. Cited in [04](04_distributional_robustness.ipynb).
# - Nadeau, C. and Bengio, Y. (2003). Inference for the generalization error. *Machine Learning*. Cited in [11](11_real_data.ipynb), [13](13_noisy_labels.ipynb).
# - Natarajan, N., Dhillon, I. S., Ravikumar, P. and Tewari, A. (2013). Learning with noisy labels. *Advances in Neural Information Processing Systems*. Cited in [13](13_noisy_labels.ipynb).
# - Northcutt, C. G., Jiang, L. and Chuang, I. L. (2021). Confident learning: estimating uncertainty in dataset labels. *Journal of Artificial Intelligence Research*. Cited in [13](13_noisy_labels.ipynb), [14](14_your_own_data.ipynb).
# - Patel, D. and Sastry, P. S. (2021). Memorization in deep neural networks: does the loss function matter? *Pacific-Asia Conference on Knowledge Discovery and Data Mining*. Cited in [06](06_reweighted_losses.ipynb).
# - Patrini, G., Rozza, A., Menon, A. K., Nock, R. and Qu, L. (2017). Making deep neural networks robust to label noise: a loss correction approach. *IEEE Conference on Computer Vision and Pattern Recognition*. Cited in [13](13_noisy_labels.ipynb), [14](14_your_own_data.ipynb).
# - Peters, B., Niculae, V. and Martins, A. F. T. (2019). Sparse sequence-to-sequence models. *Annual Meeting of the Association for Computational Linguistics*. Cited in [16](16_f_divergences.ipynb).
# - Prokhorenkova, L., Gusev, G., Vorobev, A., Dorogush, A. V. and Gulin, A. (2018). CatBoost: unbiased boosting with categorical features. *Advances in Neural Information Processing Systems*. Cited in [14](14_your_own_data.ipynb).
# - Rahimian, H. and Mehrotra, S. (2022). Frameworks and results in distributionally robust optimization. *Open Journal of Mathematical Optimization*. Cited in [04](04_distributional_robustness.ipynb).
# - Ren, J., Yu, C., Sheng, S., Ma, X., Zhao, H., Yi, S. and Li, H. (2020). Balanced meta-softmax for long-tailed visual recognition. *Advances in Neural Information Processing Systems*. Cited in [08](08_what_the_loss_learns.ipynb).
# - Rockafellar, R. T. (1970). Convex Analysis. *Princeton University Press*. Cited in [A](A_appendix.ipynb).
# - Rockafellar, R. T. and Uryasev, S. (2000). Optimization of conditional value-at-risk. *Journal of Risk*. Cited in [04](04_distributional_robustness.ipynb).
# - Roulet, V., Liu, T., Vieillard, N., Sander, M. E. and Blondel, M. (2025). Loss functions and operators generated by f-divergences. *International Conference on Machine Learning*. Cited in [16](16_f_divergences.ipynb).
# - Saerens, M., Latinne, P. and Decaestecker, C. (2002). Adjusting the outputs of a classifier to new a priori probabilities: a simple procedure. *Neural Computation*. Cited in [08](08_what_the_loss_learns.ipynb), [17](17_label_shift.ipynb).
# - Sáez, J. A., Krawczyk, B. and Woźniak, M. (2016). Analyzing the oversampling of different classes and types of examples in multi-class imbalanced datasets. *Pattern Recognition*. Cited in [01](01_rare_classes.ipynb).
# - Sagawa, S., Koh, P. W., Hashimoto, T. B. and Liang, P. (2020). Distributionally robust neural networks for group shifts: on the importance of regularization for worst-case generalization. *International Conference on Learning Representations*. Cited in [17](17_label_shift.ipynb).
# - Savage, L. J. (1951). The theory of statistical decision. *Journal of the American Statistical Association*. Cited in [03](03_robust_optimisation.ipynb).
# - Scarf, H. (1958). A min-max solution of an inventory problem. *Studies in the Mathematical Theory of Inventory and Production*. Cited in [04](04_distributional_robustness.ipynb).
# - Shafieezadeh-Abadeh, S., Kuhn, D. and Mohajerin Esfahani, P. (2019). Regularization via mass transportation. *Journal of Machine Learning Research*. Cited in [18](18_regularisation.ipynb).
# - Sion, M. (1958). On general minimax theorems. *Pacific Journal of Mathematics*. Cited in [A](A_appendix.ipynb).
# - Smith, J. E. and Winkler, R. L. (2006). The optimizer's curse: skepticism and postdecision surprise in decision analysis. *Management Science*. Cited in [02](02_stochastic_optimisation.ipynb).
# - Soyster, A. L. (1973). Convex programming with set-inclusive constraints and applications to inexact linear programming. *Operations Research*. Cited in [03](03_robust_optimisation.ipynb).
# - Van Parys, B. P. G., Mohajerin Esfahani, P. and Kuhn, D. (2021). From data to decisions: distributionally robust optimization is optimal. *Management Science*. Cited in [02](02_stochastic_optimisation.ipynb), [04](04_distributional_robustness.ipynb), [05](05_kl_divergence.ipynb).
# - van Rooyen, B., Menon, A. K. and Williamson, R. C. (2015). Learning with symmetric label noise: the importance of being unhinged. *Advances in Neural Information Processing Systems*. Cited in [06](06_reweighted_losses.ipynb).
# - von Neumann, J. (1928). Zur Theorie der Gesellschaftsspiele. *Mathematische Annalen*. Cited in [A](A_appendix.ipynb).
# - Vovk, V. (2012). Conditional validity of inductive conformal predictors. *Asian Conference on Machine Learning*. Cited in [17](17_label_shift.ipynb).
# - Wald, A. (1950). Statistical Decision Functions. *Wiley*. Cited in [17](17_label_shift.ipynb).
# - Wang, Y., Ma, X., Chen, Z., Luo, Y., Yi, J. and Bailey, J. (2019). Symmetric cross entropy for robust learning with noisy labels. *IEEE/CVF International Conference on Computer Vision*. Cited in [06](06_reweighted_losses.ipynb).
# - Wu, T., Huang, Q., Liu, Z., Wang, Y. and Lin, D. (2020). Distribution-balanced loss for multi-label classification in long-tailed datasets. *European Conference on Computer Vision*. Cited in [06](06_reweighted_losses.ipynb).
# - Xiao, H., Rasul, K. and Vollgraf, R. (2017). Fashion-MNIST: a novel image dataset for benchmarking machine learning algorithms. *arXiv:1708.07747*. Cited in [15](15_deep_networks.ipynb).
# - Xu, H., Caramanis, C. and Mannor, S. (2009). Robustness and regularization of support vector machines. *Journal of Machine Learning Research*. Cited in [03](03_robust_optimisation.ipynb).
# - Yang, F. and Koyejo, S. (2020). On the consistency of top-k surrogate losses. *International Conference on Machine Learning*. Cited in [08](08_what_the_loss_learns.ipynb).
# - Zhai, R., Dan, C., Kolter, J. Z. and Ravikumar, P. (2021). DORO: distributional and outlier robust optimization. *International Conference on Machine Learning*. Cited in [18](18_regularisation.ipynb).
# - Zhang, C., Bengio, S., Hardt, M., Recht, B. and Vinyals, O. (2017). Understanding deep learning requires rethinking generalization. *International Conference on Learning Representations*. Cited in [13](13_noisy_labels.ipynb), [15](15_deep_networks.ipynb).
# - Zhang, Z. and Sabuncu, M. R. (2018). Generalized cross entropy loss for training deep neural networks with noisy labels. *Advances in Neural Information Processing Systems*. Cited in [06](06_reweighted_losses.ipynb), [13](13_noisy_labels.ipynb).
# - Zhang, C., Chen, Y. E., Zhang, S. and Li, J. J. (2022). Information-theoretic classification accuracy: a criterion that guides data-driven combination of ambiguous outcome labels in multi-class classification. *Journal of Machine Learning Research*. Cited in [09](09_simulator.ipynb).
# - Zhou, X., Liu, X., Jiang, J., Gao, X. and Ji, X. (2021). Asymmetric loss functions for learning with noisy labels. *International Conference on Machine Learning*. Cited in [06](06_reweighted_losses.ipynb).
# - Zhu, D., Ying, Y. and Yang, T. (2023). Label distributionally robust losses for multi-class classification: consistency, robustness and adaptivity. *International Conference on Machine Learning*. Cited in [00](00_preface.ipynb), [06](06_reweighted_losses.ipynb), [07](07_lemma_1.ipynb), [08](08_what_the_loss_learns.ipynb), [10](10_simulation_study.ipynb), [11](11_real_data.ipynb), [12](12_claims.ipynb), [13](13_noisy_labels.ipynb).

# %% [markdown] tags=["navigation"]
# Previous: [18 DRO as regularisation, and how to train it](18_regularisation.ipynb) · [Contents](SUMMARY.md)
