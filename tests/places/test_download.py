import json
import os
import tempfile
import threading
import urllib.request
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import platformdirs
import pyrosm
import pytest

from streetphys_core.errors import DownloadError, InputError
from streetphys_core.places.download import download_extract, download_place
from streetphys_core.readers.osm import read_extract, sample_extract_path

ROUTE = (24.9412, 60.1663, 24.9478, 60.1697)
DAMAGED = sample_extract_path().read_bytes()[:5000] + bytes(500) + sample_extract_path().read_bytes()[5500:]


@pytest.fixture
def provider(tmp_path, monkeypatch):
    """A stand-in on loopback that gets every request meant for a provider, and keeps what was asked."""
    state = SimpleNamespace(requests=[], places=b"[]", body=sample_extract_path().read_bytes())

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.found = self.path.endswith(".pbf") and state.body is not None
            self.send_response(200 if self.found else 404)
            self.send_header("Content-Length", str(len(state.body) if self.found else 0))
            self.end_headers()

        def do_GET(self):
            if self.path.startswith("/search"):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(state.places)
                return
            self.do_HEAD()
            self.wfile.write(state.body if self.found else b"")

        def log_message(self, *_):
            pass

    def to_stand_in(request, timeout):
        state.requests.append((request.get_method(), request.full_url, request.header_items(), request.data))
        url = f"http://127.0.0.1:{server.server_port}{request.selector}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(urllib.request.Request(url, method=request.get_method()), timeout=timeout)

    opener = SimpleNamespace(open=to_stand_in)
    monkeypatch.setattr(pyrosm, "get_data_by_bbox", partial(pyrosm.get_data_by_bbox, opener=opener))
    monkeypatch.setattr(
        pyrosm, "geocode", partial(pyrosm.geocode, opener=opener, base_url="http://127.0.0.1")
    )
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: state.cache)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    state.cache = tmp_path / "cache"
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()


def test_the_region_is_fetched_once_and_cut_to_each_route(provider, tmp_path):
    steps = []
    path = download_extract(ROUTE, tmp_path / "a.osm.pbf", progress=lambda *step: steps.append(step))
    extract = read_extract(path)
    assert extract.bounds == pytest.approx(ROUTE)
    expected = read_extract(sample_extract_path(), bounds=ROUTE).buildings
    assert set(expected.geometry.to_wkb()) <= set(extract.buildings.geometry.to_wkb())
    assert len(extract.buildings) < 100
    assert (len(provider.body),) * 2 in steps
    download_extract((24.94, 60.17, 24.95, 60.175), tmp_path / "b.osm.pbf")
    assert sum(method == "GET" and url.endswith(".pbf") for method, url, *_ in provider.requests) == 1


def test_routes_a_kilometre_apart_send_the_same_requests(provider, tmp_path):
    download_extract(ROUTE, tmp_path / "a.osm.pbf")
    first, provider.requests, provider.cache = provider.requests, [], tmp_path / "other"
    download_extract((24.936, 60.175, 24.94, 60.178), tmp_path / "b.osm.pbf")
    assert provider.requests == first
    assert "60.1" not in str(first)
    if os.name == "posix":
        assert all(
            path.stat().st_mode & 0o077 == 0 for path in (provider.cache / "regions", tmp_path / "pyrosm")
        )


@pytest.mark.parametrize(
    ("body", "cause"),
    [(None, "internet connection"), (b"<html>Sign in</html>", "not a map"), (DAMAGED, "not a map")],
    ids=["missing", "portal", "damaged"],
)
def test_a_failure_names_a_remedy_and_does_not_spoil_the_next_try(provider, tmp_path, body, cause):
    destination = tmp_path / "map.osm.pbf"
    destination.write_bytes(b"earlier")
    good, provider.body = provider.body, body
    with pytest.raises(DownloadError, match=f"{cause}.*upload"):
        download_extract(ROUTE, destination)
    assert destination.read_bytes() == b"earlier"
    provider.body = good
    assert len(read_extract(download_extract(ROUTE, destination)).streets) > 100


def found(west, south, east, north):
    return json.dumps([{"display_name": "Place", "boundingbox": [south, north, west, east]}]).encode()


def test_a_place_is_looked_up_by_name_and_cut_out(provider, tmp_path):
    provider.places = found(*ROUTE)
    assert read_extract(download_place(" Kluuvi ", tmp_path / "a.osm.pbf")).bounds == pytest.approx(ROUTE)
    assert "q=Kluuvi&" in provider.requests[0][1]


@pytest.mark.parametrize(
    ("answer", "error", "cause"),
    [
        (b"[]", InputError, "No place called 'Finland'"),
        (found(19, 59, 31, 70), InputError, "the limit is 300 km"),
        (b"<html>Sign in</html>", DownloadError, "could not be looked up"),
    ],
)
def test_an_unusable_place_downloads_nothing(provider, tmp_path, answer, error, cause):
    provider.places = answer
    with pytest.raises(error, match=cause):
        download_place("Finland", tmp_path / "a.osm.pbf")
    assert len(provider.requests) == 1
