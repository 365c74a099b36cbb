"""All six criteria side by side, and how their scores are distributed."""

import streamlit as st
from PIL import Image
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.readers.osm import CREDIT
from streetphys_core.ui.city.open_city import SAMPLE, OpenCity, open_city
from streetphys_core.ui.components import show_chart, show_table
from streetphys_core.ui.page import quiet
from streetphys_core.views.city_figures import correlation_figure, describe_scores, histograms, small_maps
from streetphys_core.views.city_map import Classes
from streetphys_core.workspace.cities import list_cities
from streetphys_core.workspace.store import Workspace


def show_all_six(workspace: Workspace, opened: OpenCity, panel: DeltaGenerator) -> None:
    columns = st.columns(3)
    for index, (classes, picture) in enumerate(_pictures(opened.key, opened)):
        with columns[index % 3]:
            st.image(picture, width="stretch", output_format="PNG", alt=f"Streets by {classes.criterion}")
            st.html(classes.legend())
    with panel:
        quiet(" · ".join([opened.city.label, *[CREDIT] * bool(opened.osm)]))


def show_distributions(workspace: Workspace, opened: OpenCity, panel: DeltaGenerator) -> None:
    others = {city.id: city for city in list_cities(workspace)[0] if not opened.key.startswith(city.id)}
    choices = [*others, *[SAMPLE] * (opened.name != SAMPLE)]
    chosen = panel.selectbox(
        "Compare with",
        choices,
        None,
        lambda id: others[id].name if id in others else id,
        placeholder="Another city",
    )
    cities = {opened.name: opened.city}
    if chosen is not None:
        other = open_city(workspace, others.get(chosen))
        cities[other.name + " (other)" * (other.name == opened.name)] = other.city
        with panel:
            quiet("Scores that were rescaled, or that come from different models, do not share a zero.")
    points = {name: city.points[city.criteria] for name, city in cities.items()}
    labels = {name: city.label for name, city in cities.items()}
    show_chart(
        histograms(points, " / ".join(dict.fromkeys(labels.values()))),
        "The distribution of each score",
        key="histograms",
    )
    for index, (column, name) in enumerate(zip(st.columns(len(cities)), cities, strict=True)):
        with column:
            show_chart(
                correlation_figure(points[name].corr(), name), "Correlations", key=f"correlations-{index}"
            )
    table = describe_scores(points)
    show_table(table.assign(data_label=table["city"].map(labels)), key="distributions", shown=table.round(2))


@st.cache_resource(max_entries=2, show_spinner="Drawing six maps…")
def _pictures(key: str, _opened: OpenCity) -> list[tuple[Classes, Image.Image]]:
    classes = [Classes.of(_opened.scored.streets, name) for name in _opened.city.criteria]
    return list(zip(classes, small_maps(_opened.scored.streets, classes), strict=True))
