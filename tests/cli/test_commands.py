import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from streetphys_core.cli import main
from streetphys_core.readers.osm import sample_extract_path
from tests.streets import HELSINKI_LINE, between, gpx, straight_street

OSM = sample_extract_path()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a scratch folder that holds route.gpx; give its exit status or message, and stderr."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "route.gpx").write_text(gpx())

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["streetphys", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().err

    return command


def test_walk_estimates_from_a_map_and_assumes_without(run):
    status, notes = run("walk", "--track", "route.gpx", "--osm", OSM, "-o", "mapped.csv")
    assert status == 0
    assert "1.35 m/s" in notes
    assert run("walk", "--track", "route.gpx", "--pace", 2.7, "--reverse", "-o", "bare.parquet")[0] == 0
    mapped, bare = pd.read_csv("mapped.csv"), pd.read_parquet("bare.parquet")
    assert (set(mapped["spl_source"]), set(bare["spl_source"])) == ({"estimated"}, {"assumed"})
    assert len(mapped) == pytest.approx(2 * len(bare), abs=3)
    assert bare.loc[0, ["lat", "lon"]].tolist() == pytest.approx(HELSINKI_LINE[-1], abs=3e-5)


def test_a_table_of_class_shares_replaces_the_defaults_near_its_points(run, tmp_path):
    lat, lon = HELSINKI_LINE[0]
    (tmp_path / "ade.csv").write_text(
        f"Latitude,Longitude,tree,grass,sky,road,sidewalk,building\n{lat},{lon},30,10,20,15,5,20\n"
    )
    assert run("walk", "--track", "route.gpx", "--photos", "ade.csv", "-o", "out.csv")[0] == 0
    out = pd.read_csv("out.csv")
    assert out.loc[0, ["greenery", "road", "greenery_source"]].tolist() == [0.4, 0.2, "measured"]
    assert out.loc[60, "greenery_source"] == "assumed"


def test_exposure_keeps_the_rows_in_order(run):
    park, canyon = (60.16750, 24.9475), (60.16887, 24.9470)
    pd.DataFrame([canyon, (0, 0), park, (48, 2)], columns=["Latitude", "Longitude"]).to_csv(
        "p.csv", index=False
    )
    status, notes = run("exposure", "p.csv", "--osm", OSM, "-o", "out.csv")
    out = pd.read_csv("out.csv")
    assert (status, out["spl"].isna().tolist()) == (0, [False, True, False, True])
    assert out["greenery"][2] > out["greenery"][0] + 0.15
    assert "2 of 4 rows" in notes


def test_exposure_adds_the_shade_at_a_time_and_keeps_what_was_measured(run):
    points = {
        "lat": 60.1676,
        "lon": 24.9477,
        "shade": [0.25, 0.25],
        "shade_source": ["measured", "estimated"],
    }
    pd.DataFrame(points).to_csv("p.csv", index=False)
    status, _ = run("exposure", "p.csv", "--osm", OSM, "--at", "2026-12-21 18:00", "-o", "out.csv")
    assert (status, pd.read_csv("out.csv")["shade"].tolist()) == (0, [0.25, 1])


def test_predict_changes_only_from_the_given_second(run):
    status, notes = run(
        "predict", "route.gpx", "--greenery", 10, "--spl", -5, "--from", 100, "--to", 300, "-o", "o.gpkg"
    )
    out = gpd.read_file("o.gpkg")
    assert status == 0
    assert out["rmssd_after"][:100].equals(out["rmssd_before"][:100])
    assert out["rmssd_after"][250] > 1.02 * out["rmssd_before"][250]
    assert "Inputs assumed. Trained on simulated walks" in notes


def test_the_summary_of_a_main_road_turned_into_a_park(run):
    straight_street(greenery=0.05, spl=72.0, traffic=0.9, birdsong=0.0).to_csv("road.csv", index=False)
    park = "--greenery", 45, "--spl", -22, "--birdsong", 0.5
    assert run("predict", "road.csv", *park, "-o", "out.csv", "--summary", "summary.csv")[0] == 0
    out, summary = pd.read_csv("out.csv"), pd.read_csv("summary.csv", index_col="outcome")
    assert list(summary)[:6] == ["before", "after", "change", "change_low", "change_high", "unit"]
    assert np.allclose(summary["change"], summary["after"] - summary["before"], atol=1e-4)
    assert summary["change"].between(summary["change_low"], summary["change_high"]).all()
    assert 1.08 < summary.loc["rmssd", "after"] / summary.loc["rmssd", "before"] < 1.3
    assert summary.loc[["beta_alpha", "theta_beta"], "words"].tolist() == ["unclear"] * 2
    for name in ("rmssd", "pleasantness"):
        means = out[[f"{name}_before", f"{name}_after"]].mean()
        assert summary.loc[name, ["before", "after"]].tolist() == pytest.approx(means.tolist(), abs=1e-4)


def test_the_paper_model_gives_the_papers_gain_for_ten_points_of_greenery(run):
    run("predict", "route.gpx", "--model", "paper", "--greenery", 10, "-o", "out.csv", "--summary", "s.csv")
    assert pd.read_csv("s.csv", index_col="outcome")["percent"]["rmssd"] == pytest.approx(11.4, abs=0.3)


def test_predict_marks_the_risk_zones_of_any_outcome(run):
    straight_street(spl=between(200, 400, 68, 60)).to_csv("street.csv", index=False)
    _, notes = run("predict", "street.csv", "--spl", -5, "--to", 300, "--risk", "spl", "-o", "out.csv")
    assert pd.read_csv("out.csv")[["at_risk_before", "at_risk_after"]].sum().tolist() == [200, 100]
    assert "sound level above 65 dB: 200–400 m before; 300–400 m after" in notes


def test_a_trained_model_predicts_its_own_target(run, tmp_path):
    (tmp_path / "walks").mkdir()
    rng = np.random.default_rng(0)
    for walker in range(8):
        spl = np.repeat(rng.uniform(50, 75, 10), 30)
        strain = (70 + 3 * walker) * (1 + 0.01 * (spl - 60)) + rng.normal(0, 0.5, 300)
        pd.DataFrame({"t": range(300), "spl": spl, "Strain" if walker % 2 else "strain": strain}).to_csv(
            f"walks/{walker}.csv", index=False
        )
    assert run("train", "walks", "--target", "strain", "-o", "mine")[0] == 0
    straight_street(spl=between(0, 600, 65, 65)).to_csv("street.csv", index=False)
    assert run("predict", "street.csv", "--model", "mine", "--spl", -10, "-o", "out.csv")[0] == 0
    out = pd.read_csv("out.csv")
    assert out["strain_after"][500] / out["strain_before"][500] == pytest.approx(0.95 / 1.05, abs=0.02)
    assert (
        "never saw greenery"
        in run("predict", "street.csv", "--model", "mine", "--greenery", 5, "-o", "x.csv")[0]
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["walk", "--track", "missing.gpx", "-o", "out.csv"], "missing.gpx"),
        (["walk", "--track", "route.gpx", "--line", 3, "-o", "out.csv"], "no such line"),
        (
            ["walk", "--track", "route.gpx", "--osm", "route.gpx", "-o", "out.csv"],
            "route.gpx does not end in .pbf or .osm",
        ),
        (["walk", "--track", "route.gpx", "-o", "route.gpx"], "would be overwritten"),
        (["predict", "route.gpx", "--from", 50, "--to", 10, "-o", "out.csv"], "must end after it starts"),
        (["predict", "route.gpx", "--level", "rmssd=high", "-o", "out.csv"], "a number"),
        (["predict", "route.gpx", "--risk", "noise", "-o", "out.csv"], "Choose from rmssd"),
        (["predict", "route.gpx", "--risk", "shade", "-o", "out.csv"], "Too little is known"),
        (["predict", "route.gpx", "--risk", "spl", "-o", "out.csv"], "Too little is known"),
        (["predict", "route.gpx", "--summary", "out.csv", "-o", "out.csv"], "a file of its own"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(run, tmp_path, words, cause):
    message, _ = run(*words)
    assert cause in message
    assert "\n" not in message
    assert [path.read_text() for path in tmp_path.iterdir()] == [gpx()]
