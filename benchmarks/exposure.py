"""How long the exposure estimate takes once the map is loaded: python -m benchmarks.exposure"""

import time

from streetphys_core.places.fill import with_exposure
from streetphys_core.readers.osm import read_extract, sample_extract_path
from streetphys_core.readers.tracks import Track
from streetphys_core.recordings.track import walk_from_track
from streetphys_core.sample.routes import sample_routes


def main():
    for name, line in sample_routes().items():
        walk = walk_from_track(Track.from_line(name, line))
        extract = read_extract(sample_extract_path())  # Afresh, so that building its indexes is timed too.
        start = time.perf_counter()
        with_exposure(walk, extract)
        print(f"{name}, {len(walk) / 60:.0f} min: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
