import struct

import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.readers.gopro import Payload, gopro_track
from streetphys_core.readers.video import frame_at, frames_at, video_seconds, video_track
from tests.pictures import save_video


def second_of(frame):
    return round(frame.getpixel((5, 5))[0] / 10)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".mts"])
def test_each_second_gives_its_own_frame_in_order_or_by_seeking(tmp_path, suffix):
    path = save_video(tmp_path / f"v{suffix}", 20.5)
    assert video_seconds(path) == 21
    assert [second_of(frame) for frame in frames_at(path, range(21))] == list(range(21))
    assert [second_of(frame) for frame in frames_at(path, [7, 8.95, 20])] == [7, 8, 20]
    assert video_track(path) is None
    for outside_s in (-1, 23, 100):
        with pytest.raises(InputError, match="no frame"):
            frame_at(path, outside_s)


def test_a_phone_held_upright_gives_upright_frames(tmp_path):
    frame = frame_at(save_video(tmp_path / "v.mp4", 1, rotation=-90), 0)
    assert frame.size == (48, 64)
    assert frame.getpixel((43, 30))[0] < 20 < 230 < frame.getpixel((5, 30))[0]


def test_a_playlist_is_not_followed(tmp_path):
    save_video(tmp_path / "private.mp4", 1)
    (tmp_path / "v.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(InputError, match="not a readable video"):
        frame_at(tmp_path / "v.mp4", 0)


def test_a_real_gopro_is_timed_by_satellite(real_data):
    points = video_track(real_data / "devices/video/gopro_max_sidewalk_walk.mp4").points
    assert len(points) == 191
    assert points[["lat", "lon"]].iloc[-1].tolist() == pytest.approx([33.1266674, -117.3272734], abs=1e-7)
    last_stamp = points.loc[points["t"] >= 10, "time"].iloc[0]
    assert abs(last_stamp - pd.Timestamp("2019-11-18 23:45:25.435Z")) < pd.Timedelta("0.2s")


def test_newer_gopros_drop_out_without_a_fix():
    def entry(key, body):
        return struct.pack(">4scBH", key, b"?", 1, len(body)) + body + bytes(-len(body) % 4)

    def payload(second, fix):
        sample = struct.pack(">7i2H", 475_000_000, -85_000_000, 0, 0, 0, 366, 1000 * second, 150, fix)
        scale = struct.pack(">9i", 10**7, 10**7, 1000, 1000, 100, 1, 1000, 100, 1)
        return Payload(
            second, 1, entry(b"DEVC", entry(b"STRM", entry(b"SCAL", scale) + entry(b"GPS9", sample)))
        )

    points = gopro_track("", [payload(0, 0), Payload(1, 1, b"damaged second"), payload(2, 3)]).points
    assert points["lat"].isna().tolist() == [True, False]
    assert points.iloc[1].tolist() == [2, 47.5, -8.5, pd.Timestamp("2001-01-01 00:00:02Z")]
    assert gopro_track("", [payload(0, 0)]) is None
