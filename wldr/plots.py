"""The book's plot style: one colour per loss, figures with alt text, tables and sliders."""

import base64
import html
import io
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

#: Image pixels per CSS pixel of a displayed figure, so that it is sharp on a high-density screen.
PIXEL_RATIO = 2

#: Okabe and Ito's colour-blind-safe colours, for anything that is not a loss.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GRAY = PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#6B6B6B",
)  # fmt: skip

# There are more losses than distinguishable colours, so each also has its own marker.
_STYLES = {
    "wldr_inverse": ("WLDR-KL inverse", RED, "o"),
    "wldr_effective": ("WLDR-KL effective", ORANGE, "s"),
    "wldr_prior": ("WLDR-KL prior", BLUE, "D"),
    "wldr_adaptive": ("WLDR-KL adaptive", PURPLE, "*"),
    "wldr_inverse_posterior": ("WLDR-KL inverse, by posterior", "#8C3A00", "o"),
    "wldr_effective_posterior": ("WLDR-KL effective, by posterior", "#9C6B00", "s"),
    "ldr_kl": ("LDR-KL", GREEN, "^"),
    "aldr_kl": ("ALDR-KL", "#117733", "v"),
    "ce": ("Cross-entropy", "#000000", "x"),
    "crammer_singer": ("Crammer-Singer", "#332288", "P"),
    "rll": ("RLL", "#88CCEE", "<"),
    "mae": ("MAE", "#882255", ">"),
    "mse": ("MSE", "#44AA99", "p"),
    "rce": ("RCE", "#CC6677", "1"),
    "agce": ("AGCE", "#999933", "h"),
    "aul": ("AUL", "#AA4499", "X"),
    "gce": ("GCE", "#6699CC", "2"),
    "nce_agce": ("NCE+AGCE", "#661100", "3"),
    "focal": ("Focal", "#BBAA33", "+"),
    "class_balanced": ("Class-balanced", SKY, "d"),
    "ldam": ("LDAM", "#EE8866", "4"),
    "logit_adjusted": ("Logit-adjusted", "#004488", "H"),
    "boosting": ("Gradient boosting", "#556B2F", "8"),
    "majority": ("Majority rule", "#AAAAAA", "_"),
    "bayes": ("Bayes rule", GRAY, ""),
    "wldr_uniform": ("WLDR-KL uniform", GREEN, "v"),
    "wldr_kl": ("WLDR-KL", RED, "D"),
    # The rivals of the adaptive loss (chapters 13 and 15).
    "forward_only": ("Adaptive, unsharpened", "#882255", "."),
    "adjusted_gce": ("Adjusted GCE", ORANGE, "2"),
    "early_learning": ("Early-learning regularisation", GREEN, "s"),
    "early_stopping": ("Early stopping", GRAY, "o"),
    "anchor_points": ("Anchor points", RED, "P"),
    "confident_learning": ("Confident learning", SKY, "o"),
    # Other readings of the paper. Each has the colour of its family, and its own marker.
    "ldr_kl_normalized": ("LDR-KL, normalised logits", GREEN, "<"),
    "wldr_inverse_raw": ("WLDR-KL inverse, raw logits", RED, "p"),
    "wldr_effective_raw": ("WLDR-KL effective, raw logits", ORANGE, "p"),
    "uniform_normalized": ("LDR-KL, normalised logits, λ = 1", GREEN, "d"),
    "uniform_raw": ("LDR-KL, raw logits, λ = 1", GREEN, ">"),
    "inverse_margin_1": ("WLDR-KL inverse, margin 1", RED, "h"),
    "effective_margin_1": ("WLDR-KL effective, margin 1", ORANGE, "h"),
    "effective_beta_0.99": ("WLDR-KL effective, β = 0.99", ORANGE, "^"),
    "effective_beta_0.999": ("WLDR-KL effective, β = 0.999", ORANGE, ">"),
    "effective_beta_0.9999": ("WLDR-KL effective, β = 0.9999", ORANGE, "v"),
    "rows_inverse": ("LDR-KL, inverse weights on the loss", RED, "P"),
    "rows_effective": ("LDR-KL, effective weights on the loss", ORANGE, "P"),
    "kl_term_inverse": ("LDR-KL, inverse weights on the KL term", RED, "X"),
    "kl_term_effective": ("LDR-KL, effective weights on the KL term", ORANGE, "X"),
}
LABELS = {name: label for name, (label, _, _) in _STYLES.items()}
COLORS = {name: color for name, (_, color, _) in _STYLES.items()}
# Any other loss gets the next of 20 pairs of a saturated colour and a marker not used above.
_CUSTOM_COLORS = ("#FF00CC", "#7A00FF", "#00C800", "#FF0000", "#00C8D2")
_CUSTOM_MARKERS = (r"$\clubsuit$", r"$\spadesuit$", r"$\bowtie$", r"$\oplus$")
_CUSTOM_CYCLE = zip(itertools.cycle(_CUSTOM_COLORS), itertools.cycle(_CUSTOM_MARKERS))
_custom_styles: dict[str, tuple[str, str]] = defaultdict(lambda: next(_CUSTOM_CYCLE))


def look(loss: str) -> dict[str, Any]:
    """The label, colour and marker of a loss, as keywords for ``ax.plot``."""
    label, color, marker = _STYLES.get(loss) or (loss, *_custom_styles[loss])
    return {"label": label, "color": color, "marker": marker}


def use_style() -> None:
    """Set matplotlib's defaults to the book's."""
    plt.rcParams.update(
        {
            "figure.figsize": (7.0, 3.6),
            "figure.dpi": 110,
            "figure.constrained_layout.use": True,
            "font.size": 9.5,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": plt.cycler(color=PALETTE),
            "lines.markersize": 4.5,
            "legend.frameon": False,
            "legend.fontsize": 8.5,
            "image.cmap": "cividis",
        }
    )


def _quantize_colors(image: Image.Image) -> Image.Image:
    """Convert an RGB image to a 256-colour palette, which makes its PNG about 3 times smaller."""
    approximation = image.quantize(128, Image.Quantize.FASTOCTREE)
    palette = [*(approximation.getpalette() or []), *[0] * 384][:384]
    # The octree would merge a pale fill with white, so the 128 most frequent colours stay exact.
    pixels = np.asarray(image.convert("RGBA")).view(np.uint32)[..., 0]
    colors, counts = np.unique(pixels, return_counts=True)
    exact_colors = np.sort(colors[np.argsort(-counts, kind="stable")[:128]])
    indices = np.searchsorted(exact_colors[:-1], pixels)
    indices = np.where(exact_colors[indices] == pixels, 128 + indices, np.asarray(approximation))
    result = Image.fromarray(indices.astype(np.uint8))
    result.putpalette(palette + exact_colors.view(np.uint8).reshape(-1, 4)[:, :3].ravel().tolist())
    return result


def show(alt: str, figure: Figure | None = None) -> None:
    """Display a figure in a notebook, at twice its ``dpi``, and close it.

    Args:
        alt: a description for readers who cannot see the image.
        figure: the figure to display; by default the current one.
    """
    from IPython.display import display

    figure = figure or plt.gcf()
    raster, file = io.BytesIO(), io.BytesIO()
    figure.savefig(raster, format="tiff", dpi=PIXEL_RATIO * figure.dpi, facecolor="white")
    plt.close(figure)
    image = _quantize_colors(Image.open(raster).convert("RGB"))
    image.save(file, format="png")
    png, width = base64.b64encode(file.getvalue()).decode(), image.width // PIXEL_RATIO
    # JupyterLab ignores the alt text of a PNG output, but prefers the HTML when there is one.
    element = f'<img alt="{html.escape(alt)}" src="data:image/png;base64,{png}" width="{width}">'
    bundle = {"image/png": png, "text/html": element, "text/plain": alt}
    display(bundle, metadata={"image/png": {"alt": alt, "width": width}}, raw=True)


def show_table(
    table: pd.DataFrame, decimals: int | Sequence[int] = 2, is_best: Any = False
) -> None:
    """Display a frame as a Markdown table, with its index as the first columns.

    Args:
        decimals: of the float columns; one number, or one for each column. NaN shows as a dash.
        is_best: a boolean array of the shape of ``table``, which marks the entries to set in bold.
    """
    from IPython.display import display

    cells, rule = table.astype(str), [":--"] * table.index.nlevels
    for (name, values), digits in zip(table.items(), np.resize(decimals, table.shape[1])):
        rule.append("--:" if values.dtype.kind in "if" else ":--")
        if values.dtype.kind in "if":
            text = values.map(f"{{:z,.{digits if values.dtype.kind == 'f' else 0}f}}".format)
            cells[name] = text.str.replace("-", "−").where(values.notna(), "–")
    cells = cells.mask(np.broadcast_to(is_best, cells.shape), "**" + cells + "**").reset_index()
    rows = [cells.columns, rule, *cells.to_numpy()]
    markdown = "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
    display({"text/markdown": markdown, "text/plain": markdown}, raw=True)


def format_choice(value: Any) -> str:
    """The label of one slider position: a string as it is, or a number to 3 significant digits."""
    return value if isinstance(value, str) else f"{float(f'{value:.3g}'):g}"


def slider(draw: Callable[..., None], **choices: Sequence[Any]) -> None:
    """Redraw ``draw(name=value, ...)`` as sliders move over ``choices``, from the middle one."""
    import ipywidgets
    from IPython.display import display

    sliders = {
        name: ipywidgets.SelectionSlider(
            options=[(format_choice(value), value) for value in values],
            index=len(values) // 2,
            description=name,
            continuous_update=False,
        )
        for name, values in choices.items()
    }
    display(ipywidgets.VBox([*sliders.values(), ipywidgets.interactive_output(draw, sliders)]))
