"""An imported design beside its route, and its bill of quantities."""

import numpy as np
import pandas as pd
import pydeck as pdk

from streetphys_core.places.surroundings import bounds_around
from streetphys_core.readers.osm import Bounds
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.views.legend import Key, legend_html
from streetphys_core.views.palette import INK
from streetphys_core.views.panels import table_html
from streetphys_core.views.plan_words import cost_columns
from streetphys_core.views.route_layers import line_layer
from streetphys_core.views.route_map import drawn_marks
from streetphys_core.views.shape import RouteShape

_ROUTE = Key("Route", INK)


def preview(shape: RouteShape, scenario: Scenario) -> tuple[list[pdk.Layer], Bounds, str]:
    """The layers, the box around the design, and the legend."""
    marks = drawn_marks(scenario)
    strokes = [(paths, key.colour, 1.6 * key.width_px) for key, paths in marks.items()]
    points = pd.DataFrame(
        np.vstack([path for paths in marks.values() for path in paths]), columns=["lon", "lat"]
    )
    layer = line_layer("design", [(shape.outline, _ROUTE.colour, 1.5), *strokes])
    west, south, east, north = bounds_around(points, 20)
    clear_of_legend = west - 0.7 * (east - west), south, east, north
    return [layer], clear_of_legend, legend_html([], [_ROUTE, *marks])


def quantities_html(costs: pd.DataFrame) -> str:
    return table_html({name: cells for name, cells in cost_columns(costs).items() if name != "Where"})
