"""Small made-up walks and route files with known answers."""

import numpy as np
import pandas as pd

from streetphys_core.places.fill import with_exposure

METRES_PER_DEGREE = 111_412.3  # Northwards at 60° N.
HELSINKI_LINE = [(60.16725, 24.9440), (60.16745, 24.9490), (60.16860, 24.9490), (60.16885, 24.9445)]


def straight_street(seconds=600, **columns):
    """A walk due north at 1 m/s, so that seconds and metres agree, along an ordinary street."""
    t = np.arange(seconds)
    walk = pd.DataFrame({"t": t, "distance": t * 1.0, "lat": 60 + t / METRES_PER_DEGREE, "lon": 25.0})
    return with_exposure(walk.assign(**columns), None)


def between(start, end, inside, outside, seconds=600):
    t = np.arange(seconds)
    return np.where((t >= start) & (t < end), inside, outside).astype(float)


def with_gap(walk, start, end):
    walk = walk.copy()
    walk.loc[start : end - 1, walk.columns.drop("t")] = np.nan
    return walk


def gpx(points=HELSINKI_LINE):
    inner = "".join(f'<rtept lat="{lat}" lon="{lon}"/>' for lat, lon in points)
    return f'<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1"><rte>{inner}</rte></gpx>'
