"""Screening and routes on a real map: python -m benchmarks.area MAP [screen] [routes] [page] [tenfold]"""

import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import osmium
import psutil
import shapely

import streetphys_core as sp
from benchmarks import in_python
from benchmarks.meter import metered, time_command, time_python
from benchmarks.pages import open_tab
from streetphys_core.readers.osm import read_extract
from streetphys_core.workspace.kinds import SavedArea
from streetphys_core.workspace.maps import add_map
from streetphys_core.workspace.store import Workspace
from tests.chromium import chromium, click_map, serving, settle

PAIRS, WALKED = 40, 8

_WATCH_NETWORK = """
watch(WebGL2RenderingContext.prototype, "drawElements", (gl) => {
  const layer = window.deckOf?.(gl.canvas)?.props.layers.find((one) => one.id == "network");
  if (layer?.isLoaded) window.drawn = { gl, colours: String(layer.props.updateTriggers.getFillColor) };
});
"""


def say(what, usage):
    print(f"{what}: {usage.wall_s:.2f} s, {usage.cpu_s:.2f} s of CPU, {usage.peak_mb:,.0f} MB", flush=True)


def screen(osm, folder):
    say("Python", time_python(partial(in_python.area, osm)))
    say("Command", time_command(f"area --osm {osm} -o {folder / 'area.gpkg'}"))


def cpu_ms(job, cases):
    began = time.process_time()
    results = [job(*case) for case in cases]
    return 1000 * (time.process_time() - began) / len(cases), results


def routes(osm, folder):
    """Between junctions drawn at random from the largest part of the network."""
    area = sp.screen_area(osm)
    network, segments = area.survey.network, area.segments
    edges = segments.sort_values("length_m", ascending=False)  # The shortest of parallel edges stays.
    theirs = nx.from_pandas_edgelist(edges.assign(weight=edges["length_m"]), "start", "end", "weight")
    ours = network.graph.priced(length_m := segments["length_m"].to_numpy())
    joined = np.flatnonzero(network.parts == np.bincount(network.parts).argmax())
    pairs = np.random.default_rng(0).choice(joined, (PAIRS, 2))
    junctions = segments["start"].to_numpy()[pairs].tolist()
    our_ms, paths = cpu_ms(ours.path, junctions)
    print(f"One search of {len(segments):,} segments: {our_ms:.1f} ms")
    for search in (nx.single_source_dijkstra, nx.bidirectional_dijkstra):
        their_ms, found = cpu_ms(partial(search, theirs), junctions)
        np.testing.assert_allclose([length_m[path].sum() for path in paths], [way[0] for way in found])
        print(f"NetworkX's {search.__name__}: {their_ms:.1f} ms, {their_ms / our_ms:.1f} times as long")
    ends = shapely.get_coordinates(shapely.centroid(segments.geometry.to_numpy()))[:, ::-1][pairs[:WALKED]]
    all_ms, _ = cpu_ms(partial(sp.find_routes, area.survey, model=area.model), ends.tolist())
    print(f"A whole request, with every search and the model's walks: {all_ms:.0f} ms")


@contextmanager
def timed(what):
    """The CPU time is that of the server and the browser together."""
    with metered(psutil.Process().pid) as usage:
        yield
    print(f"{what}: {usage.wall_s:.2f} s, {usage.cpu_s:.2f} s of CPU", flush=True)


def painted(tab, old=None):
    """Wait until the network is on screen in other colours than `old`, and give those."""
    tab.wait_for_function("old => window.drawn && drawn.colours != old", arg=old)
    return tab.evaluate("() => { finishFrame(drawn.gl); return drawn.colours }")


def page(osm, folder):
    workspace = Workspace(folder / "workspace")
    workspace.save(SavedArea(name="Area", map=add_map(workspace, osm, "Map").id))
    with chromium() as browser:
        for what in ("Screened", "Reopened after a restart"):
            with serving(workspace.root) as url:
                tab, _ = open_tab(browser, f"{url}/Route", _WATCH_NETWORK)
                settle(tab)
                server = next(one for one in psutil.Process().children() if "app" in one.cmdline())
                with metered(server.pid) as usage:
                    tab.get_by_role("link", name="Area", exact=True).click()
                    tab.locator(".st-key-ranked-1").wait_for()
                say(f"{what}, to the list; the server", usage)
                with timed("From there to the painted map"):
                    colours = painted(tab)
                if what != "Screened":
                    use(tab, colours)
                tab.close()


def use(tab, colours):
    for label in ("Calm", "Greenery", "Sound level"):
        settle(tab)
        tab.wait_for_timeout(2000)
        with timed(f"Coloured by {label}"):
            tab.get_by_text(label, exact=True).first.dispatch_event("click")
            colours = painted(tab, colours)
    tab.get_by_text("The calmest way").click()
    tab.locator(".ways").wait_for()
    click_map(tab, 420, 300)
    tab.locator(".ways").wait_for(state="detached")
    settle(tab)
    tab.wait_for_timeout(2000)
    with timed("From the second click to the ways side by side"):
        click_map(tab, 520, 120)
        tab.locator(".ways").wait_for()


def tenfold(osm, folder):
    """Ten copies of the map, side by side from west to east."""
    west, south, east, north = read_extract(osm).bounds
    header = osmium.io.Header()
    header.add_box(osmium.osm.Box(west, south, west + 10 * (east - west), north))
    with osmium.SimpleWriter(large := folder / "tenfold.osm.pbf", header=header) as writer:
        for kind in (osmium.osm.NODE, osmium.osm.WAY, osmium.osm.RELATION):
            for copy in range(10):
                for one in osmium.FileProcessor(osm, kind):
                    writer.add(moved(one, copy * 10**11, copy * (east - west)))
    say("Once", time_python(partial(in_python.area, osm)))
    say("Ten times the map", time_python(partial(in_python.area, large)))


def moved(one, numbers, degrees):
    if one.is_node():
        return one.replace(id=one.id + numbers, location=(one.lon + degrees, one.lat))
    if one.is_way():
        return one.replace(id=one.id + numbers, nodes=[node.ref + numbers for node in one.nodes])
    members = [(member.type, member.ref + numbers, member.role) for member in one.members]
    return one.replace(id=one.id + numbers, members=members)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or ("screen", "routes", "page"):
            globals()[part](Path(sys.argv[1]).resolve(), Path(scratch))
