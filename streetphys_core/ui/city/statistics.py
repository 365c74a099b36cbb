"""A city's scores in charts: their distributions, their drivers, and districts against prices."""

from collections.abc import Callable

import pandas as pd
import streamlit as st
from PIL import Image
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.city.data import FUSED, City
from streetphys_core.city.districts import LEAST_POINTS, Districts, district_scores
from streetphys_core.city.drivers import POI_BUFFER_M, poi_drivers, strongest, top_and_bottom, visual_drivers
from streetphys_core.city.places import street_table
from streetphys_core.errors import InputError
from streetphys_core.names import free_name
from streetphys_core.quantities import HIGH, LOW, score_quantity
from streetphys_core.readers.osm import CREDIT
from streetphys_core.ui.choices import remembered
from streetphys_core.ui.city.picker import SAMPLE, OpenCity, open_city
from streetphys_core.ui.components import show_chart, show_table
from streetphys_core.ui.page import explained, heading, plain, quiet
from streetphys_core.views.city_figures import (
    correlation_figure,
    correlations_html,
    describe_scores,
    driver_bars,
    factor_name,
    histograms,
    price_name,
    price_scatter,
    small_maps,
    weights_html,
    with_labels,
)
from streetphys_core.views.city_map import Classes
from streetphys_core.workspace.kinds import SavedCity
from streetphys_core.workspace.store import Workspace
from streetphys_core.writers import table_bytes

_MOST_GREY_BARS = 10
_HEADERS = {"factor": "Factor", "beta": "β", "low": "99% from", "high": "to", "clusters": "Blocks"}


def show_all_six(workspace: Workspace, opened: OpenCity, panel: DeltaGenerator) -> None:
    if opened.city.streets.empty:
        st.info("These maps are of streets. Add streets or a map under **Its data**.")
        return
    columns = st.columns(3)
    for index, (classes, picture) in enumerate(_pictures(opened.key, opened)):
        with columns[index % 3]:
            st.image(picture, width="stretch", output_format="PNG", alt=f"Streets by {classes.criterion}")
            st.html(classes.legend())
    with panel:
        quiet(f"{opened.city.label} · {CREDIT}" if opened.osm else opened.city.label)


def show_distributions(workspace: Workspace, opened: OpenCity, panel: DeltaGenerator) -> None:
    others = {city.id: city for city in workspace.all(SavedCity) if city.id != opened.id}
    choices = list(others) if opened.name == SAMPLE else [*others, SAMPLE]
    chosen = remembered(
        panel.selectbox,
        "Compare with",
        choices,
        key="compare-with",
        of=opened.id,
        default=None,
        format_func=lambda id: others[id].name if id in others else id,
        placeholder="Another city",
    )
    cities = {opened.name: opened.city}
    if chosen is not None:
        other = open_city(workspace, others.get(chosen))
        cities[free_name(other.name, cities)] = other.city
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
                correlation_figure(points[name].corr(), name, labels[name]),
                "Correlations",
                key=f"correlations-{index}",
            )
    table = describe_scores(points)
    show_table(table.assign(data_label=table["city"].map(labels)), key="distributions", shown=table.round(2))


def show_drivers(workspace: Workspace, opened: OpenCity, panel: DeltaGenerator) -> None:
    with panel:
        criterion = remembered(
            st.selectbox,
            "Criterion",
            opened.city.criteria,
            format_func=lambda name: score_quantity(name).label,
            key="drivers-criterion",
            of=opened.id,
        )
        buffer_m = remembered(
            st.slider,
            "Points of interest within",
            10,
            200,
            step=10,
            default=int(POI_BUFFER_M),
            format="%d m",
            key="drivers-buffer",
            of=opened.id,
            disabled=opened.city.pois is None,
        )
        quiet(
            "β is the change in the score, in standard deviations, that goes with one standard deviation "
            "more of a factor and less of all the others. An association is not a cause."
        )
        if opened.codes and st.button("Name the categories", icon=":material/label:"):
            _categories_dialog(workspace, opened)
    heading("Visual elements: top and bottom five at p < 0.01")
    _show_part(opened, _visual(opened.key, opened), top_and_bottom, criterion, "points", key="visual-drivers")
    heading("Points of interest: top ten at p < 0.01")
    _show_part(
        opened, _pois(opened.key, opened, buffer_m), strongest, criterion, "streets", key="poi-drivers"
    )


def show_districts(workspace: Workspace, opened: OpenCity, panel: DeltaGenerator) -> None:
    city = opened.city
    least_points = remembered(
        panel.number_input,
        "Fewest points in a district",
        min_value=1,
        default=LEAST_POINTS,
        key="districts-least",
        of=opened.id,
        disabled=city.districts is None,
    )
    try:
        districts = _score(opened.key, opened, least_points)
    except InputError as reason:
        st.info(f"{plain(reason)} Layers go under **Its data**.")
        return
    with panel:
        score = remembered(
            st.selectbox,
            "Against prices",
            city.scores,
            default=city.scores[-1],
            format_func=lambda name: score_quantity(name).label,
            key="districts-score",
            of=opened.id,
            disabled=city.prices is None,
        )
        if FUSED in city.scores:
            _show_weights(districts, city)
    if districts.table[score].isna().all():
        st.info(
            f"No district has {least_points:,} points with every score. Lower that number on the right, "
            "or add more points."
        )
    else:
        _show_prices(districts, city, score)
    _show_ranking(districts, city)


def _show_weights(districts: Districts, city: City) -> None:
    heading("Weights in the fused score")
    st.html(weights_html(districts.weights))
    quiet(
        "Each of the six weighs more, the more it agrees with the others. Your own criteria stay out of it."
    )
    _offer(with_labels(districts.weights, city), "fusion-weights")


@st.dialog("Name the categories of points of interest", width="large")
def _categories_dialog(workspace: Workspace, opened: OpenCity) -> None:
    with explained(), st.form("categories", border=False):
        saved = workspace.load(SavedCity, opened.id)
        quiet("Codes that you give one name are counted as one category.")
        with st.container(horizontal=True):
            typed = {
                code: st.text_input(factor_name(code), saved.categories.get(code, ""), 80, width=220).strip()
                for code in opened.codes
            }
        if st.form_submit_button("Use these names", type="primary"):
            workspace.save(saved.changed(categories={code: name for code, name in typed.items() if name}))
            st.rerun()


@st.cache_resource(max_entries=2, show_spinner="Drawing the maps…")
def _pictures(key: str, _opened: OpenCity) -> list[tuple[Classes, Image.Image]]:
    streets = street_table(_opened.city, _opened.scored)
    classes = [Classes.of(streets, _opened.city, name) for name in _opened.city.criteria]
    return list(zip(classes, small_maps(streets, classes), strict=True))


def _show_part(
    opened: OpenCity,
    table: pd.DataFrame | str,
    pick: Callable[[pd.DataFrame], pd.DataFrame],
    criterion: str,
    rows_are: str,
    *,
    key: str,
) -> None:
    """`table` is the regression, or the reason why there is none."""
    if isinstance(table, str):
        st.info(plain(table))
        return
    rows = table[table["criterion"] == criterion]
    tested = rows.dropna(subset="p")
    if tested.empty:
        st.info(
            plain(f"Too few {rows_are} differ in “{criterion}” to test. Add more, or choose another one.")
        )
        return
    basis = f"{rows['n'].iloc[0]:,} {rows_are} in {rows['clusters'].iloc[0]} blocks of the city"
    chosen = pick(tested)
    if chosen.empty:
        chosen = tested.nsmallest(_MOST_GREY_BARS, "p").sort_values("beta", ascending=False)
        quiet(f"None of {len(tested)} factors reaches p < 0.01 on {basis}. The nearest are shown in grey.")
    else:
        quiet(f"{len(tested)} factors tested on {basis}.")
    show_chart(
        driver_bars(chosen, opened.city.label), f"What goes with {criterion}, over {rows_are}", key=key
    )
    with st.expander("All coefficients"):
        shown = rows.drop(columns="criterion").assign(factor=rows["factor"].map(factor_name))
        shown = shown.round({"beta": 3, "low": 3, "high": 3, "p": 4}).rename(columns=_HEADERS)
        show_table(with_labels(table, opened.city), key=key, shown=shown)
        quiet("The CSV holds every criterion.")


@st.cache_resource(max_entries=4, show_spinner="Regressing on visual elements…")
def _visual(key: str, _opened: OpenCity) -> pd.DataFrame | str:
    try:
        return visual_drivers(_opened.city, _opened.scored)
    except InputError as reason:
        return str(reason)


@st.cache_resource(max_entries=16, show_spinner="Regressing on points of interest…")
def _pois(key: str, _opened: OpenCity, buffer_m: float) -> pd.DataFrame | str:
    try:
        return poi_drivers(_opened.city, _opened.scored, buffer_m=buffer_m)
    except InputError as reason:
        return str(reason)


def _show_prices(districts: Districts, city: City, score: str) -> None:
    heading(f"{score_quantity(score).label} and prices")
    if city.prices is None:
        st.info("Add a table of prices, for each district or each sale, under **Its data**.")
        return
    if districts.table[[score, "price"]].dropna().empty:
        st.info(
            "No price belongs to a scored district. Name the districts in the price table as in the layer "
            f"(such as {plain(districts.table['name'].iloc[0])}), or give each sale a position inside one."
        )
        return
    show_chart(
        price_scatter(districts, city, score), "Districts' prices against their scores", key="district-prices"
    )
    st.html(correlations_html(districts, city))
    unused = f" Rows with no price or no district: {districts.prices_left_over:,}."
    quiet(
        "Intervals and p take districts as independent; where neighbours are alike, they are too sure."
        + (unused if districts.prices_left_over else "")
    )
    _offer(with_labels(districts.price_correlations, city, priced=True), "price-correlations")


def _show_ranking(districts: Districts, city: City) -> None:
    table = pd.DataFrame(districts.table.drop(columns="geometry"))
    first = city.scores[-1]
    label = score_quantity(first).label
    heading(
        "Districts by estimated score" if city.from_map else f"Districts by {label[:1].lower()}{label[1:]}"
    )
    interval = {"90% from": table[first + LOW].round(1), "to": table[first + HIGH].round(1)}
    shown = pd.DataFrame(
        {
            "District": table["name"],
            "Points": table["n"],
            "Coverage (%)": (100 * table["coverage"]).round(),
            label: table[first].round(2),
            **interval,
            **{score_quantity(name).label: table[name].round(2) for name in city.scores[:-1]},
        }
    )
    if city.prices is not None:
        shown[price_name(city)] = table["price"].round(2)
    basis = (
        f"{table[first].count():,} of {len(table):,} districts have enough points. Scores are means over "
        "points; coverage is the share of a district's streets that have one. Districts whose intervals "
        "overlap may be in either order."
    )
    quiet(" · ".join(filter(None, (city.label, basis))))
    show_table(with_labels(table, city, priced=True), key="districts", shown=shown)


def _offer(table: pd.DataFrame, name: str) -> None:
    """The download of a table that is shown as HTML."""
    content = table_bytes(table, ".csv")
    st.download_button(
        "CSV",
        content,
        f"{name}.csv",
        key=name,
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


@st.cache_resource(max_entries=8, show_spinner="Scoring districts…")
def _score(key: str, _opened: OpenCity, least_points: int) -> Districts:
    return district_scores(_opened.city, _opened.scored, least_points=least_points)
