"""Time and size of a report with three scenarios: python -m benchmarks.report"""

import statistics
import time

import shapely

from streetphys_core.places.fill import with_exposure
from streetphys_core.readers.osm import read_extract, sample_extract_path
from streetphys_core.readers.tracks import Track
from streetphys_core.recordings.track import walk_from_track
from streetphys_core.response.model import load_model
from streetphys_core.sample.routes import sample_routes
from streetphys_core.scenarios.interventions import Scenario, paper_scenario
from streetphys_core.views.report.document import report_html
from streetphys_core.views.report.dossier import Dossier


def main() -> None:
    extract, model = read_extract(sample_extract_path()), load_model()
    line = next(iter(sample_routes(extract).values()))
    laps = shapely.LineString([*line.coords, *line.coords[::-1]] * 8)
    for name, route in (("The sample route", line), ("Sixteen times along it", laps)):
        walk = with_exposure(walk_from_track(Track.from_line(name, route)), extract)
        scenarios = [
            ("Greener", Scenario.single(greenery_points=10)),
            ("Quieter", Scenario.single(spl_db=-5)),
            ("Paper", paper_scenario(walk)),
        ]
        seconds = []
        for _ in range(5):
            start = time.perf_counter()
            html = report_html(Dossier(walk, model, name=name, extract=extract, scenarios=scenarios))
            seconds.append(time.perf_counter() - start)
        print(
            f"{name}, {len(walk) / 60:.0f} min: {statistics.median(seconds):.2f} s "
            f"(the first {seconds[0]:.2f} s), {len(html) / 1e6:.2f} MB"
        )


if __name__ == "__main__":
    main()
