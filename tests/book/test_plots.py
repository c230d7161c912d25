import base64
import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image

from wldr import plots


def test_look_gives_unknown_losses_distinct_and_stable_styles():
    known = [plots.look(name) for name in plots.LABELS]
    custom = [plots.look(f"custom_{index}") for index in range(20)]
    for key in ("color", "marker"):
        assert {style[key] for style in custom}.isdisjoint(style[key] for style in known)
        assert len({style[key] for style in custom[:4]}) == 4
    assert len({(style["color"], style["marker"]) for style in custom}) == 20
    assert plots.look("custom_0") == custom[0] and custom[0]["label"] == "custom_0"


def test_show_displays_one_image_as_png_and_as_html_with_alt_text(monkeypatch):
    bundles = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, **_: bundles.append(bundle))
    alt = 'Accuracy of "ce" < 1 & rising'
    plt.figure(figsize=(4, 2), dpi=100)
    plt.plot([0, 1], **plots.look("custom_0"))
    plots.show(alt)
    (bundle,) = bundles
    assert base64.b64decode(bundle["image/png"]).startswith(b"\x89PNG")
    attributes = ElementTree.fromstring(bundle["text/html"] + "</img>").attrib
    source = f"data:image/png;base64,{bundle['image/png']}"
    assert attributes == {"alt": alt, "src": source, "width": "400"}


def test_show_doubles_the_resolution_and_keeps_flat_colors_exact(monkeypatch):
    bundles = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, **_: bundles.append(bundle))
    figure = plt.figure(figsize=(3, 1), dpi=100)
    figure.add_axes((0, 0, 1 / 3, 1), facecolor="#f8f8f8")
    figure.add_axes((1 / 3, 0, 1 / 3, 1)).imshow(np.random.default_rng(0).random((30, 30, 3)))
    plots.show("A pale fill, 900 random colours and the background.")
    image = Image.open(io.BytesIO(base64.b64decode(bundles[0]["image/png"])))
    assert (image.size, image.mode) == ((600, 200), "P")
    actual = [image.convert("RGB").getpixel((x, 100)) for x in (100, 500)]
    assert actual == [(248, 248, 248), (255, 255, 255)]


def test_format_choice_avoids_exponents_in_thousands():
    assert list(map(plots.format_choice, [2000, 0.1 + 0.2, "ce"])) == ["2000", "0.3", "ce"]


def test_show_table_formats_each_column_by_its_type(monkeypatch):
    bundles = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, **_: bundles.append(bundle))
    columns = {"count": [1200, 3], "gain": [-0.004, np.nan], "low": [-1.26, 2], "note": ["a", "b"]}
    table = pd.DataFrame(columns, pd.Index(["ce", "mae"], name="loss"))
    plots.show_table(table, [2, 2, 1, 2], table == 2)
    assert bundles[0]["text/markdown"].splitlines() == [
        "| loss | count | gain | low | note |",
        "| :-- | --: | --: | --: | :-- |",
        "| ce | 1,200 | 0.00 | −1.3 | a |",
        "| mae | 3 | – | **2.0** | b |",
    ]
