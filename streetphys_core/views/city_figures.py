"""A city's scores, their drivers and their link to prices, as charts."""

from collections.abc import Mapping
from html import escape
from textwrap import wrap

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from PIL import Image, ImageDraw

from streetphys_core.city.data import City
from streetphys_core.city.districts import LEAST_DISTRICTS, Districts
from streetphys_core.city.drivers import SIGNIFICANCE
from streetphys_core.quantities import score_quantity
from streetphys_core.views.base_map import GROUND
from streetphys_core.views.city_map import NO_SCORE, Classes
from streetphys_core.views.figures import AXIS, FONT, Figure, as_text, line, listed, row_axis, titled_axis
from streetphys_core.views.palette import (
    ACCENT,
    CAUSE,
    INK,
    LOWER_TO_HIGHER,
    NO_DATA,
    RISK,
    WORSE_TO_BETTER,
    rgba,
)
from streetphys_core.views.words import interval_words, p_words, signed
from streetphys_core.walk import Source

_NOTE_LETTERS = 120
_SMALL_PX = (660, 400)
_SIMULATED_PRICES = "Simulated prices"


def describe_scores(cities: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """N, mean and SD of each criterion over each city's points."""
    return pd.DataFrame(
        {
            "city": city,
            "criterion": name,
            "n": points[name].count(),
            "mean": points[name].mean(),
            "sd": points[name].std(),
        }
        for city, points in cities.items()
        for name in points
    )


def histograms(cities: Mapping[str, pd.DataFrame], note: str) -> Figure:
    """One panel per criterion, each city as the share of its points."""
    criteria = list(dict.fromkeys(name for points in cities.values() for name in points))
    rows = -(-len(criteria) // 3)
    layout: Figure = {"font": FONT, "barmode": "overlay", "bargap": 0.05}
    layout |= {
        "height": 90 + 155 * rows + 16 * len(lines := _wrapped(note)),
        "margin": {"l": 40, "r": 10, "t": 56 + 16 * len(lines), "b": 50},
        "grid": {"rows": rows, "columns": 3, "pattern": "independent", "ygap": 0.5},
        "showlegend": True,
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        "annotations": [_above(lines) | {"yshift": 52}],
    }
    traces = []
    for index, name in enumerate(criteria):
        axis = str(index + 1) if index else ""
        samples = {city: points[name].dropna() for city, points in cities.items() if name in points}
        edges = np.histogram_bin_edges(pd.concat(samples.values()), 30)
        facts = [f"<b>{as_text(score_quantity(name).label)}</b>"]
        for city, values in samples.items():
            colour = (ACCENT, CAUSE)[list(cities).index(city)]
            shares = np.histogram(values, edges)[0] / max(len(values), 1)
            bars = {
                "type": "bar",
                "x": listed((edges[:-1] + edges[1:]) / 2),
                "y": listed(shares),
                "opacity": 0.7,
            }
            named = {
                "name": as_text(city),
                "legendgroup": city,
                "showlegend": name == cities[city].columns[0],
                "marker": {"color": colour},
            }
            traces.append(bars | named | {"xaxis": f"x{axis}", "yaxis": f"y{axis}"})
            facts.append(
                f'<span style="color:{colour}">N {len(values):,}, '
                f"mean {values.mean():.2f}, SD {values.std():.2f}</span>"
            )
        layout |= {f"xaxis{axis}": AXIS, f"yaxis{axis}": AXIS | {"tickformat": ".0%", "nticks": 3}}
        place = {"xref": f"x{axis} domain", "yref": f"y{axis} domain", "x": 0, "y": 1, "yanchor": "bottom"}
        layout["annotations"].append(
            place | {"text": "<br>".join(facts), "align": "left", "showarrow": False}
        )
    return {"data": traces, "layout": layout}


def correlation_figure(correlations: pd.DataFrame, city: str, label: str) -> Figure:
    labels = [as_text(score_quantity(name).label) for name in correlations]
    ramp = [[at, colour] for at, colour in zip(np.linspace(0, 1, 5).tolist(), WORSE_TO_BETTER, strict=True)]
    cells: Figure = {
        "type": "heatmap",
        "x": labels,
        "y": labels,
        "z": [listed(row, 2) for row in correlations.to_numpy()],
    }
    cells |= {"zmin": -1, "zmax": 1, "colorscale": ramp, "texttemplate": "%{z:.2f}", "xgap": 2, "ygap": 2}
    notes = [*_wrapped(label, _NOTE_LETTERS // 2 + 10), as_text(f"Pearson’s r between criteria. {city}")]
    top = 10 + 16 * len(notes)
    layout = {"height": top + 60 + 30 * len(labels), "font": FONT, "annotations": [_above(notes)]}
    layout["margin"] = {"l": 80, "r": 10, "t": top, "b": 24}
    return {
        "data": [cells],
        "layout": layout
        | {
            "xaxis": AXIS | {"automargin": True},
            "yaxis": AXIS | {"autorange": "reversed", "automargin": True},
        },
    }


def small_maps(streets: gpd.GeoDataFrame, classes: list[Classes]) -> list[Image.Image]:
    """One picture per criterion. Six live maps of a large city would not fit a browser."""
    parts = streets.reset_index(drop=True).sort_values("n", kind="stable").explode()
    lonlat = shapely.get_coordinates(parts.geometry.array)
    flat = (lonlat - lonlat.min(axis=0)) * [np.cos(np.radians(lonlat[:, 1].mean())), 1]
    size = np.array(_SMALL_PX)
    flat *= np.min((size - 20) / flat.max(axis=0).clip(1e-9))
    pixels = (flat - flat.max(axis=0) / 2) * [1, -1] + size / 2
    lines = np.split(pixels, np.cumsum(shapely.get_num_coordinates(parts.geometry.array))[:-1])
    pictures = []
    for one in classes:
        pictures.append(Image.new("RGB", _SMALL_PX, GROUND))
        pen = ImageDraw.Draw(pictures[-1])
        for points, colour in zip(
            lines, np.array(one.colours_of(streets))[parts.index].tolist(), strict=True
        ):
            pen.line(points.ravel().tolist(), colour, 1 if colour == NO_SCORE else 2)
    return pictures


def with_labels(table: pd.DataFrame, city: City, *, priced: bool = False) -> pd.DataFrame:
    """The table with columns that say, also once it is downloaded, where scores and prices come from."""
    table = table.assign(data_label=city.label)
    if priced and city.price_column:
        table = table.assign(price_column=city.price_column)
    return table.assign(price_source=Source.SIMULATED.value) if priced and city.simulated_prices else table


def factor_name(factor: str) -> str:
    words = factor.replace("_", " ")
    return f"Category {words}" if words.isdigit() else words[:1].upper() + words[1:]


def driver_bars(rows: pd.DataFrame, label: str) -> Figure:
    """One criterion's coefficients with intervals: cold for better, warm for worse, grey if in doubt."""
    meaning = score_quantity(rows["criterion"].iloc[0])
    ramp = WORSE_TO_BETTER if meaning.better else LOWER_TO_HIGHER
    colours = np.where(rows["beta"] * (meaning.better or 1) > 0, ramp[-2], ramp[1])
    names = [factor_name(factor) for factor in rows["factor"]]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": listed(rows["beta"]),
        "y": list(range(len(rows))),
        "marker": {"color": np.where(rows["p"] < SIGNIFICANCE, colours, NO_DATA).tolist()},
        "error_x": {"array": listed(rows["high"] - rows["beta"]), "color": INK, "thickness": 1, "width": 3},
        "hovertext": [
            f"{as_text(name)}: {signed(row.beta)} ({interval_words(row.low, row.high)}), {p_words(row.p)}"
            for name, row in zip(names, rows.itertuples(), strict=True)
        ],
        "hoverinfo": "text",
    }
    along = f"← {meaning.when_lower} · standardized β with 99% interval · {meaning.when_higher} →"
    layout: Figure = _layout(64 + 22 * max(len(rows), 3), label) | {"bargap": 0.3}
    layout["xaxis"] = AXIS | titled_axis(along) | {"zeroline": True, "zerolinecolor": INK, "automargin": True}
    layout["yaxis"] = row_axis([name if len(name) <= 44 else f"{name[:43]}…" for name in names])
    return {"data": [bars], "layout": layout}


def price_name(city: City) -> str:
    """With the column that the prices were taken from."""
    if city.simulated_prices:
        return "Simulated price"
    return "Price" if city.price_column.casefold() in ("", "price") else f"Price: {city.price_column}"


def price_scatter(districts: Districts, city: City, score: str) -> Figure:
    """Each district's price against one of its scores, with the least-squares line where r is given."""
    table = districts.table.dropna(subset=[score, "price"])
    x, y = table[score].to_numpy(float), table["price"].to_numpy(float)
    dots = line(x, y, "Districts", ACCENT) | {
        "mode": "markers",
        "marker": {"size": 9, "color": rgba(ACCENT, 0.65)},
        "text": [as_text(name) for name in table["name"]],
        "hovertemplate": "%{text}<br>Score %{x:.2f}, price %{y:,.6~r}<extra></extra>",
    }
    traces = [dots]
    if np.isfinite(_pearson(districts, score)["r"]):
        ends = np.array([x.min(), x.max()])
        fit = line(ends, np.polynomial.Polynomial.fit(x, y, 1)(ends), "Linear fit", RISK, width=2)
        traces.append(fit | {"hoverinfo": "skip"})
    layout = _layout(300, city.label, _price_words(districts, city, score))
    along = f"{score_quantity(score).label}, 0 to 10"
    for axis, words in (("xaxis", along), ("yaxis", price_name(city))):
        layout[axis] = AXIS | titled_axis(words) | {"automargin": True}
    return {"data": traces, "layout": layout}


def correlations_html(districts: Districts, city: City) -> str:
    """Every correlation with price. Each row has `data-criterion`, and each figure `data-method`."""
    rows = []
    for name, both in districts.price_correlations.groupby("criterion", sort=False):
        cells = "".join(
            f'<td><b data-method="{row.method}">{signed(row.r)}</b> '
            f'<span class="quiet">({interval_words(row.low, row.high)}), {p_words(row.p)}</span></td>'
            for row in both.itertuples()
        )
        count = both["districts"].iloc[0]
        rows.append(
            f'<tr data-criterion="{escape(name)}"><td>{escape(score_quantity(name).label)}</td>'
            f"{cells}<td>{count}</td></tr>"
        )
    first = "With simulated price" if city.simulated_prices else "With price"
    header = (first, "Pearson (95% interval)", "Spearman (95% interval)", "Districts")
    head = "".join(f"<th>{words}</th>" for words in header)
    return f'<table class="summary price-correlations"><tr>{head}</tr>{"".join(rows)}</table>'


def weights_html(weights: pd.DataFrame) -> str:
    cells = "".join(
        f"<span>{escape(score_quantity(row.criterion).label)}</span>"
        f'<span class="quiet">{"reversed" if row.reversed else ""}</span><b>{row.weight:.3f}</b>'
        for row in weights.itertuples()
    )
    return f'<div class="facts">{cells}</div>'


def _price_words(districts: Districts, city: City, score: str) -> str:
    """A score's correlation with price, in one sentence."""
    row = _pearson(districts, score)
    if np.isnan(row["r"]):
        found = (
            f"A correlation needs {LEAST_DISTRICTS} districts that differ in score and in price; "
            f"{row['districts']:.0f} have both"
        )
    else:
        found = (
            f"Pearson’s r {signed(row['r'])} (95% interval {interval_words(row['low'], row['high'])}), "
            f"{p_words(row['p'])}, {row['districts']:,.0f} districts"
        )
    return f"{_SIMULATED_PRICES}. {found}" if city.simulated_prices else found


def _pearson(districts: Districts, score: str) -> pd.Series:
    return districts.price_correlations.set_index(["criterion", "method"]).loc[score, "pearson"]


def _layout(height_px: int, *notes: str) -> Figure:
    """Each note starts a line of its own above the plot, which adds to the height."""
    lines = [line for note in notes for line in _wrapped(note)]
    top = 10 + 16 * len(lines)
    layout = {"height": height_px + top, "margin": {"l": 50, "r": 10, "t": top, "b": 40}, "font": FONT}
    return layout | {"annotations": [_above(lines)] if lines else [], "showlegend": False}


def _wrapped(note: str, letters: int = _NOTE_LETTERS) -> list[str]:
    return [as_text(line) for line in wrap(note, letters)]


def _above(lines: list[str]) -> Figure:
    corner = {"xref": "paper", "yref": "paper", "x": 1, "y": 1, "xanchor": "right", "yanchor": "bottom"}
    return {"text": "<br>".join(lines), "align": "right", "showarrow": False} | corner
