"""A city's scores as distributions, correlations and small maps."""

from collections.abc import Mapping

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from PIL import Image, ImageDraw

from streetphys_core.views.city_map import NO_SCORE, Classes
from streetphys_core.views.context import GROUND
from streetphys_core.views.figures import AXIS, FONT, Figure, as_text, listed
from streetphys_core.views.palette import ACCENT, CAUSE, WORSE_TO_BETTER
from streetphys_core.walk import CRITERIA, quantity

_SMALL_PX = (660, 400)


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
        for name in CRITERIA
        if name in points
    )


def histograms(cities: Mapping[str, pd.DataFrame], note: str) -> Figure:
    """One panel per criterion, each city as the share of its points."""
    criteria = [name for name in CRITERIA if any(name in points for points in cities.values())]
    layout: Figure = {"height": 400, "font": FONT, "barmode": "overlay", "bargap": 0.05, "annotations": []}
    layout |= {
        "margin": {"l": 40, "r": 10, "t": 78, "b": 24},
        "grid": {"rows": 2, "columns": 3, "pattern": "independent", "ygap": 0.5},
    }
    layout |= {
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1.26, "title": {"text": as_text(note)}},
    }
    traces = []
    for index, name in enumerate(criteria):
        axis = str(index + 1) if index else ""
        samples = {city: points[name].dropna() for city, points in cities.items() if name in points}
        edges = np.histogram_bin_edges(pd.concat(samples.values()), 30)
        facts = [f"<b>{quantity(name).label}</b>"]
        for (city, values), colour in zip(samples.items(), (ACCENT, CAUSE), strict=False):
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
                "showlegend": not index,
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


def correlation_figure(correlations: pd.DataFrame, note: str) -> Figure:
    labels = [quantity(name).label for name in correlations]
    ramp = [[at, colour] for at, colour in zip(np.linspace(0, 1, 5).tolist(), WORSE_TO_BETTER, strict=True)]
    cells: Figure = {
        "type": "heatmap",
        "x": labels,
        "y": labels,
        "z": [listed(row, 2) for row in correlations.to_numpy()],
    }
    cells |= {"zmin": -1, "zmax": 1, "colorscale": ramp, "texttemplate": "%{z:.2f}", "xgap": 2, "ygap": 2}
    title = {"text": as_text(f"Pearson's r between criteria. {note}"), "font": {"size": 12}, "x": 0}
    layout = {"height": 270, "font": FONT, "title": title, "margin": {"l": 80, "r": 10, "t": 30, "b": 24}}
    return {"data": [cells], "layout": layout | {"xaxis": AXIS, "yaxis": AXIS | {"autorange": "reversed"}}}


def small_maps(streets: gpd.GeoDataFrame, classes: list[Classes]) -> list[Image.Image]:
    """One picture per criterion. Six live maps of a large city would not fit a browser."""
    parts = streets.sort_values("n", kind="stable").explode()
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
        for points, colour in zip(lines, one.colours_of(parts), strict=True):
            pen.line(points.ravel().tolist(), colour, 1 if colour == NO_SCORE else 2)
    return pictures
