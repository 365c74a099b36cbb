"""The roads that run beside a walk: how a change to them is heard, and where things are planted along them.

A part of the walk is a `range` of its rows. A position is a complex number: metres east and north.
"""

from dataclasses import dataclass, field
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.geo import WGS84, Floats, LocalPlane
from streetphys_core.places.hearing import Hearing, listen
from streetphys_core.places.kerbside import KERB_M, REACH_M
from streetphys_core.places.proposal import SAME_WAY
from streetphys_core.places.surroundings import LANE_M, Indices, as_xy, bounds_around, in_metres, positions
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import metres

CAR_PARK_REACH_M = 25.0
_ONE_STREET_M = 20.0
"""Roads up to this far beyond the nearest are the same street, whatever their names."""
_FORK_DEGREES = 15.0
"""A street that lies this much more aslant than the others forks off, and is not one of them."""
_HEADING_OVER_M = 10.0
_GPS_SLACK_M = 6.0
_BED_HEIGHT_M = 0.5


@dataclass(frozen=True, eq=False)
class Roadside:
    """A filled walk on its map. The paths of sound are traced once, so that each change is quick."""

    walk: pd.DataFrame
    extract: Extract
    _beside: dict[range, pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def hearing(self) -> Hearing:
        return listen(self.walk, self.extract)

    def beside(self, rows: range) -> pd.DataFrame:
        """The rows of `hearing.pieces` that run along these rows of the walk, on either carriageway."""
        if rows not in self._beside:
            self._beside[rows] = self._find_beside(rows)
        return self._beside[rows]

    def lane(self, rows: range) -> shapely.Geometry:
        """The ground of the nearest lane, in the metres of `plane`; empty where no road runs beside."""
        at = self._placed(rows)
        if not len(at):
            return shapely.Polygon()
        side, kerb_m = self._kerb(rows, at)
        near, far = (self._track[at] + side * (kerb_m + across_m) for across_m in (0, LANE_M))
        corners = np.column_stack([near[:-1], near[1:], far[1:], far[:-1]])
        # A step with no road has no corners, and one that changes sides is a crossing.
        corners = corners[np.abs(np.diff(near)) < np.abs(np.diff(self._track[at])) + LANE_M]
        steps = shapely.convex_hull(shapely.multipoints(as_xy(corners)))
        return shapely.union_all(steps[shapely.area(steps) > 0]).simplify(0.1)

    def car_parks(self, rows: range) -> shapely.Geometry:
        """The open car parks that come near these rows, whole, in the metres of `plane`."""
        grounds, track = self.extract.grounds, self._track[self._placed(rows)]
        parks = in_metres(grounds[grounds["kind"] == "parking"], self.plane)
        walked = shapely.multipoints(as_xy(track))
        parks = parks[shapely.dwithin(parks, walked, CAR_PARK_REACH_M)]
        in_view = ~self._behind_buildings(shapely.shortest_line(parks, walked))
        return shapely.union_all(shapely.make_valid(parks[in_view]))

    def beds(self, ground: shapely.Geometry) -> gpd.GeoDataFrame:
        """Ground in the metres of `plane` as the features of a design."""
        parts = shapely.get_parts(ground)
        found = gpd.GeoDataFrame(geometry=parts[shapely.area(parts) > 0], crs=self.plane.crs).to_crs(WGS84)
        return found.assign(kind="planting", height_m=_BED_HEIGHT_M, crown_m=np.nan)

    @cached_property
    def plane(self) -> LocalPlane:
        return LocalPlane.around(*positions(self.walk))

    @cached_property
    def _track(self) -> np.ndarray:
        return np.asarray(self.plane.to_metres(*positions(self.walk)) @ [1, 1j])

    @cached_property
    def _headings(self) -> np.ndarray:
        along, placed = metres(self.walk), np.isfinite(self._track)
        behind, ahead = (
            np.interp(along + shift_m, along[placed], self._track[placed])
            for shift_m in (-_HEADING_OVER_M, _HEADING_OVER_M)
        )
        return np.asarray(np.exp(1j * np.angle(ahead - behind)))

    @cached_property
    def _buildings(self) -> shapely.STRtree:
        buildings = self.extract.buildings
        near = buildings.iloc[buildings.sindex.query(shapely.box(*bounds_around(self.walk, REACH_M)))]
        footprints = in_metres(near[near["base_m"] == 0], self.plane)
        return shapely.STRtree(footprints)

    @cached_property
    def _piece_xy(self) -> Floats:
        return self.plane.to_metres(self.hearing.pieces["lat"], self.hearing.pieces["lon"])

    @cached_property
    def _piece_index(self) -> KDTree:
        return KDTree(self._piece_xy)

    @cached_property
    def _piece_names(self) -> Indices:
        """A number for each name. A road with none is a street by itself."""
        streets = self.hearing.pieces["street"]
        names = self.extract.streets["name"][streets].astype("str").set_axis(streets.index)
        return np.asarray(pd.factorize(names.fillna(streets.astype("str")))[0])

    def _placed(self, rows: range) -> np.ndarray:
        return rows.start + np.flatnonzero(np.isfinite(self._track[rows.start : rows.stop]))

    def _find_beside(self, rows: range) -> pd.DataFrame:
        pieces, placed = self.hearing.pieces, self._placed(rows)
        walked = KDTree(as_xy(self._track[placed]))
        middle, reach_m = (walked.mins + walked.maxes) / 2, (walked.maxes - walked.mins).max() / 2 + REACH_M
        near = np.array(
            self._piece_index.query_ball_point(middle, reach_m, p=np.inf, return_sorted=True), int
        )
        away_m, nearest = walked.query(self._piece_xy[near], distance_upper_bound=REACH_M)
        near, nearest = near[np.isfinite(away_m)], nearest[np.isfinite(away_m)]
        row = placed[nearest]
        offset = (self._piece_xy[near] @ [1, 1j] - self._track[row]) / self._headings[row]
        aligned = np.abs((pieces["heading"].to_numpy()[near] / self._headings[row]).real).clip(max=1)
        at_end = (nearest == 0) | (nearest == len(placed) - 1)
        abreast = np.abs(offset.real) <= np.where(at_end, 1, _GPS_SLACK_M + 0.5 * np.abs(offset.imag))
        kept = np.flatnonzero((aligned > SAME_WAY) & abreast)
        sight = shapely.linestrings(
            np.stack([walked.data[nearest[kept]], self._piece_xy[near[kept]]], axis=1)
        )
        kept, names = kept[~self._behind_buildings(sight)], self._piece_names[near]
        if len(kept):
            degrees = pd.Series(np.degrees(np.arccos(aligned[kept])))
            aslant = degrees.groupby(names[kept]).transform("median").to_numpy()
            kept = kept[aslant <= degrees.median() + _FORK_DEGREES]
            closest = kept[self._closest(near[kept], row[kept])]
            beyond_m = np.abs(offset.imag[kept]) - np.abs(offset.imag[closest])
            kept = kept[(names[kept] == names[closest]) | (beyond_m <= _ONE_STREET_M)]
        return pieces.iloc[near[kept]]

    def _behind_buildings(self, sight_lines: np.ndarray) -> np.ndarray:
        """A building that GPS put the walker in hides nothing."""
        line, building = self._buildings.query(sight_lines, "intersects")
        ends = shapely.boundary(sight_lines[line])
        between = ~shapely.intersects(self._buildings.geometries[building], ends)
        return np.isin(np.arange(len(sight_lines)), line[between])

    def _closest(self, pieces: Indices, rows: np.ndarray) -> np.ndarray:
        """For each of these rows of the walk, the place in `pieces` of the nearest."""
        return np.asarray(KDTree(self._piece_xy[pieces]).query(as_xy(self._track[rows]))[1])

    def _kerb(self, rows: range, at: np.ndarray) -> tuple[np.ndarray, Floats]:
        """A step of 1 m toward the road from each row in `at`, and the metres to its kerb; NaN with no road.

        A route along the carriageway stands for its right-hand pavement, so there the kerb is to the left.
        """
        roads, left = self.beside(rows), 1j * self._headings[at]
        if roads.empty:
            return left, np.full(len(at), np.nan)
        road = roads.iloc[self._closest(roads.index.to_numpy(), at)]
        offset = (self._piece_xy[road.index] @ [1, 1j] - self._track[at]) / self._headings[at]
        kerb_m = np.abs(offset.imag) - road["lanes"].to_numpy() * LANE_M / 2
        abreast = np.abs(offset.real) <= road["length_m"].to_numpy()
        on_right = abreast & (offset.imag < 0) & (kerb_m > 0)
        return np.where(on_right, -left, left), np.where(abreast, np.maximum(kerb_m, KERB_M), np.nan)
