"""Many walks of one route, on a map and as curves."""

from dataclasses import replace

import numpy as np

from streetphys_core.recordings.combine import MeanRoute
from streetphys_core.views.figures import Figure, Panel, band, line, stacked, titled_axis, value_axis
from streetphys_core.views.palette import ACCENT, MUTED, Scale, format_value, title
from streetphys_core.views.route_layers import Ribbon
from streetphys_core.views.route_map import RouteMap
from streetphys_core.views.shape import RouteShape
from streetphys_core.walk import Stretch

STATISTICS = {"mean": "Mean", "sd": "Spread", "walks": "Walks"}


def mean_map(shape: RouteShape, route: MeanRoute, statistic: str = "mean") -> RouteMap:
    """The route coloured by one of STATISTICS; the tooltip gives all three."""
    column, stretches = route.column, route.stretches
    here = stretches.iloc[np.searchsorted(stretches["start_m"], shape.pieces.distance_m, side="right") - 1]
    scale = Scale.of_column(
        "walks" if statistic == "walks" else column, stretches[statistic], directed=statistic == "mean"
    )
    scale = replace(scale, title=f"{STATISTICS[statistic]}: {title(column)}, {route.source}")
    tips = [
        f"{label}\nMean {format_value(column, mean)}, SD {format_value(column, sd)}\n{walks} walks"
        for label, mean, sd, walks in zip(
            shape.piece_labels, here["mean"], here["sd"], here["walks"], strict=True
        )
    ]
    return RouteMap(shape, [Ribbon(here[statistic].to_numpy(float), scale)], tips, {}, [])


def mean_curves(route: MeanRoute) -> Figure:
    start, end, mean, sd, walks = (
        route.stretches[["start_m", "end_m", "mean", "sd", "walks"]].to_numpy(float).T
    )
    x, name = (start + end) / 2, f"{title(route.column)}, {route.source}: mean ± SD between walks"
    panels = [
        Panel(
            [band(x, mean - sd, mean + sd, ACCENT), line(x, mean, name, ACCENT, width=2.2)],
            value_axis(route.column),
            2.5,
        ),
        Panel([line(x, walks, "Walks", MUTED)], titled_axis("walks") | {"rangemode": "tozero"}),
    ]
    return stacked(panels, Stretch(0, end[-1]), height_px=210)
