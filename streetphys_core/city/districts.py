"""Scores for each district, and how they go with prices (paper B, 4.3.3)."""

from dataclasses import dataclass
from itertools import permutations

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy import stats

from streetphys_core.city.data import FUSED, City, StreetScores, fusion_weights, is_reversed
from streetphys_core.city.intervals import with_intervals
from streetphys_core.city.join import set_aside
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import CRITERIA

LEAST_DISTRICTS = 4
METHODS = ("pearson", "spearman")

_EXACT_UP_TO = 8

LEAST_POINTS = 10


def price_correlations(scores: pd.DataFrame, price: pd.Series) -> pd.DataFrame:
    """A row for each column of `scores` and each method: `r`, its 95% interval, `p` and `districts`.

    The figures are NaN with fewer than four districts, or where either side does not vary.
    """
    rows = []
    for name in scores:
        both = scores[name].notna() & price.notna()
        x, y = scores[name][both].to_numpy(float), price[both].to_numpy(float)
        usable = len(x) >= LEAST_DISTRICTS and np.ptp(x) > 1e-9 and np.ptp(y) > 1e-9 * y.max()
        for method, correlate in zip(METHODS, (_pearson, _spearman), strict=True):
            rows.append((name, method, *(correlate(x, y) if usable else [np.nan] * 4), len(x)))
    return pd.DataFrame(rows, columns=["criterion", "method", "r", "low", "high", "p", "districts"])


@dataclass(frozen=True, eq=False)
class Districts:
    table: gpd.GeoDataFrame
    """Every district, by falling fused score: `name`, `n`, `coverage`, the criteria, `fused` and `price`.

    The layer's own columns follow `name`, and each score has the columns of `with_intervals`. A city with
    none of paper B's six criteria has no fused score, and its last criterion sets the order.
    The scores are NaN with too few points. `coverage` is the share of its streets that have a point in it.
    """
    weights: pd.DataFrame
    """`criterion`, `weight` and `reversed`."""
    price_correlations: pd.DataFrame
    """`criterion` (also `fused`), `method`, `r`, `low`, `high`, `p` and `districts`."""
    prices_left_over: int = 0
    """The rows of the price table that have no price above zero, or belong to no district."""


def district_scores(city: City, scored: StreetScores, *, least_points: int = LEAST_POINTS) -> Districts:
    """Means over the points that lie in each district, whether or not they were joined to a street."""
    if city.districts is None or city.districts.empty:
        raise InputError(
            "This city has no districts. Add a layer of polygons with a name for each, such as wards or "
            "postal areas."
        )
    own_only = city.criteria and FUSED not in city.scores
    weights = pd.Series(name="weight", dtype=float) if own_only else fusion_weights(city.points)
    districts = _one_per_name(set_aside(city.districts, city.criteria))
    point, district = _inside(city.points, districts)
    if not len(point):
        raise InputError(
            "No scored point lies in any district. Add districts of the same city, and check their "
            "coordinate system."
        )
    groups = city.points[city.criteria].iloc[point].groupby(district)
    # A criterion may miss a few points, but is not to rest on a handful of them.
    enough = groups.count().ge(least_points / 2).loc[groups.size() >= least_points]
    means = groups.mean().loc[enough.index].where(enough).reindex(districts.index)
    price, left_over = _prices(city.prices, districts)
    table = districts.assign(
        n=np.bincount(district, minlength=len(districts)),
        coverage=_coverage(districts, scored, point, district),
    )
    table = table.drop(columns=list(means), errors="ignore").join(means)
    table = with_intervals(table, city, point, district).assign(price=price)
    return Districts(
        table[[*table.columns.drop("geometry"), "geometry"]].sort_values(
            city.scores[-1], ascending=False, kind="stable", ignore_index=True
        ),
        weights.rename_axis("criterion").reset_index().assign(reversed=weights.index.map(is_reversed)),
        price_correlations(table[city.scores], price),
        left_over,
    )


def _pearson(x: Floats, y: Floats) -> tuple[float, float, float, float]:
    found = stats.pearsonr(x, y)
    low, high = found.confidence_interval()
    return found.statistic, low, high, found.pvalue


def _spearman(x: Floats, y: Floats) -> tuple[float, float, float, float]:
    r, p = stats.spearmanr(x, y)
    if len(x) <= _EXACT_UP_TO:  # The usual approximation gives p = 0 for five districts in perfect order.
        first, second = (stats.zscore(stats.rankdata(side)) for side in (x, y))
        p = np.mean(np.abs(np.array(list(permutations(first))) @ second) / len(x) >= abs(r) - 1e-9)
    if abs(r) > 1 - 1e-9:
        return r, np.nan, np.nan, p
    # Fisher's z of ranks varies more than that of normal values.
    margin = stats.norm.isf(0.025) * np.sqrt((1 + r**2 / 2) / (len(x) - 3))
    return r, np.tanh(np.arctanh(r) - margin), np.tanh(np.arctanh(r) + margin), p


def _one_per_name(districts: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Polygons that share a name are one district, such as a postal area with its islands."""
    unnamed = pd.Series([f"Unnamed {row + 1}" for row in range(len(districts))], districts.index)
    names = districts["name"].astype("str").str.strip().replace("", np.nan).fillna(unnamed)
    shapes = districts.geometry.make_valid(method="structure", keep_collapsed=False)
    # A layer that was scored before must not keep scores that these points do not have.
    own = pd.DataFrame(districts).drop(columns=[districts.geometry.name, *CRITERIA], errors="ignore")
    named = gpd.GeoDataFrame(own.assign(name=names), geometry=shapes.rename("geometry"))
    return named.dissolve("name", sort=False, as_index=False)


def _inside(places: pd.DataFrame, districts: gpd.GeoDataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs of a place's row and the row of a district that holds it; districts may overlap."""
    # Testing coordinates in a band of longitudes spares making a geometry of every place.
    order = np.argsort(places["lon"].to_numpy(float))
    lon, lat = places["lon"].to_numpy(float)[order], places["lat"].to_numpy(float)[order]
    found = []
    for shape, (west, south, east, north) in zip(
        districts.geometry, districts.bounds.to_numpy(), strict=True
    ):
        band = slice(np.searchsorted(lon, west), np.searchsorted(lon, east, side="right"))
        near = band.start + np.flatnonzero((lat[band] >= south) & (lat[band] <= north))
        found.append(order[near[shapely.intersects_xy(shape, lon[near], lat[near])]])
    return np.concatenate(found), np.repeat(np.arange(len(districts)), [len(rows) for rows in found])


def _prices(prices: pd.DataFrame | None, districts: gpd.GeoDataFrame) -> tuple[pd.Series, int]:
    """The median price of each district, and the number of rows that went unused."""
    if prices is None:
        return pd.Series(np.nan, districts.index), 0
    # Registers of sales record gifts and transfers at a price of zero.
    paid = prices[prices["price"].between(0, np.inf, inclusive="neither")]
    if "district" in paid:
        named, wanted = _name_keys(paid["district"]), _name_keys(districts["name"])
        medians = wanted.map(paid["price"].groupby(named).median()).astype(float)
        return medians, len(prices) - int(named.isin(wanted).sum())
    sale, district = _inside(paid, districts)
    medians = paid["price"].iloc[sale].groupby(district).median().reindex(districts.index)
    return medians, len(prices) - len(pd.unique(sale))


def _name_keys(names: pd.Series) -> pd.Series:
    """Names without what a spreadsheet changes: case, spaces, and the zeros around a code such as 02134."""
    text = names.astype("str").str.normalize("NFKC").str.strip().str.casefold()
    return text.str.replace(r"\s+", " ", regex=True).str.replace(r"^0*(\d+)(?:\.0+)?$", r"\1", regex=True)


def _coverage(
    districts: gpd.GeoDataFrame, scored: StreetScores, point: NDArray[np.intp], district: NDArray[np.intp]
) -> pd.Series:
    lines = scored.streets.geometry.to_numpy()
    crossed, street = shapely.STRtree(lines).query(districts.geometry.to_numpy(), predicate="intersects")
    joined = scored.street_of_point[point]
    sampled = (district * len(lines) + joined)[joined >= 0]
    return (
        pd.Series(crossed * len(lines) + street)
        .isin(sampled)
        .groupby(crossed)
        .mean()
        .reindex(districts.index)
    )
