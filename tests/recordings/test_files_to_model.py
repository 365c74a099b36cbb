"""Every kind of device file at once, on clocks that disagree, through to a trained model."""

import av
import edfio
import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

import streetphys_core as sp
from streetphys_core.perception.pipeline import Analysis
from streetphys_core.recordings.manifest import process_study
from streetphys_core.sample.field_day import PHYSIOLOGY_LEAD_S, write_day_along
from tests.pictures import ColourMeter
from tests.streets import straight_street

SECONDS, CLAP_S, CAMERA_LATE_S, FULL_SCALE_DB = 600, 25, 5, 100


class GreenMeter(ColourMeter):
    """Stands in for the segmenter, which would take minutes."""

    def values_of(self, views):
        return [{"greenery": view[1] / 255, "sky": 0.1, "road": 0.1, "building": 0.1} for view in views]

    def analyse(self, image):
        return Analysis(None, self.values_of([self.view_of(image)])[0])


def film(path, greenery):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 1, width=64, height=48)
        for share in greenery:
            pixels = np.full((48, 64, 3), round(255 * share), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())


def test_ecg_eeg_audio_and_video_with_marker_anchors_teach_a_model_the_planted_law(tmp_path, monkeypatch):
    monkeypatch.setattr("streetphys_core.perception.batch.load_analyser", lambda **_: GreenMeter())
    t = np.arange(SECONDS)
    greenery, spl = np.where(t // 55 % 2, 0.05, 0.5), np.where(t // 85 % 2, 50.0, 78.0)
    street = straight_street(SECONDS, greenery=greenery, spl=spl, birdsong=0.0)
    (study := tmp_path / "study").mkdir()
    day = write_day_along(street, study)

    # The amplifier's clock is hours out, so only a clap that the log also has can place it.
    body = edfio.read_edf(day.physiology)
    body.starttime = body.starttime.replace(hour=3)
    body.set_annotations([edfio.EdfAnnotation(PHYSIOLOGY_LEAD_S + CLAP_S, None, "clap")])
    body.write(day.physiology)
    (study / "log.csv").write_text(f"time,event\n{day.truth['time'][CLAP_S].isoformat()},Clap\n")
    heights = 10 ** ((day.truth["spl"].to_numpy()[1:] - FULL_SCALE_DB) / 20)
    tone = np.outer(heights, np.sin(np.arange(8000) * np.pi / 4)).ravel()
    wavfile.write(study / "street.wav", 8000, (32767 * tone).round().astype(np.int16))
    film(study / "view.mp4", greenery[CAMERA_LATE_S:])
    row = {"walker": "P01", "track": day.track.name, "log": "log.csv"}
    row |= {
        "ecg": day.physiology.name,
        "ecg_anchor": "clap",
        "eeg": day.physiology.name,
        "eeg_anchor": "clap",
    }
    row |= {"sound": "street.wav", "sound_start": "track", "sound_full_scale_db": FULL_SCALE_DB}
    row |= {"video": "view.mp4", "video_start": "sound", "video_offset_s": CAMERA_LATE_S}
    pd.DataFrame([row]).to_csv(study / "manifest.csv", index=False)

    assert process_study(study, tmp_path / "walks", jobs=1)["problem"].tolist() == [None]
    (walk,) = sp.read_walks(tmp_path / "walks")
    assert walk["greenery"][CAMERA_LATE_S:].to_numpy() == pytest.approx(greenery[CAMERA_LATE_S:], abs=0.02)
    assert (walk["spl"] - day.truth["spl"]).abs().quantile(0.95) < 0.2
    assert (walk["rmssd"] - day.truth["rmssd"]).abs().median() < 0.5
    assert (walk["beta_alpha"] / day.truth["beta_alpha"] - 1).abs().median() < 0.15

    targets = ["rmssd", "beta_alpha"]
    model = sp.train_model(sp.exclude([walk], targets).walks, targets=targets)
    assert list(model.card.inputs) == ["greenery", "spl"]
    assert model.card.simulated
    calmer = sp.Scenario.single(greenery_points=10, spl_db=-5)
    learnt, planted = (
        sp.compare(street, calmer, one).change("rmssd").change for one in (model, sp.load_model("paper"))
    )
    assert learnt == pytest.approx(planted, rel=0.4)
