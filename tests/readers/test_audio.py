import av
import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from streetphys_core.errors import InputError
from streetphys_core.readers.audio import audio_blocks

RATE = 44_100
TONE = (0.5 * np.sin(2 * np.pi * 1000 * np.arange(3 * RATE) / RATE)).astype("float32")


def read(path):
    rate, blocks = audio_blocks(path)
    return rate, np.concatenate(list(blocks))


@pytest.mark.parametrize(
    ("suffix", "codec"), [("wav", "pcm_s24le"), ("flac", "flac"), ("mp3", "mp3"), ("m4a", "aac")]
)
def test_a_tone_keeps_its_length_and_level(tmp_path, suffix, codec):
    path = tmp_path / f"äänite 10.30.{suffix}"
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(TONE[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    rate, samples = read(path)
    assert rate == RATE
    assert len(samples) == pytest.approx(len(TONE), abs=1024)
    assert samples.std() == pytest.approx(TONE.std(), rel=0.06)


@pytest.mark.parametrize("channels", [1, 2, 8])
def test_the_first_channel_is_read_exactly(tmp_path, channels):
    counts = (TONE * 2**15).astype("int16")
    wavfile.write(tmp_path / "a.wav", RATE, np.column_stack([counts] + [-counts] * (channels - 1)))
    assert np.array_equal(read(tmp_path / "a.wav")[1], counts / 2**15)


def test_a_videos_sound_track_is_read(real_data):
    rate, samples = read(real_data / "devices" / "video" / "gopro_max_sidewalk_walk.mp4")
    assert len(samples) / rate == pytest.approx(10.54, abs=0.05)


def test_a_video_with_no_sound_says_so(tmp_path):
    with av.open(tmp_path / "mute.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 1)
        container.mux(
            [*stream.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 48)))), *stream.encode()]
        )
    with pytest.raises(InputError, match=r"mute\.mp4 has no sound track"):
        audio_blocks(tmp_path / "mute.mp4")


@pytest.mark.parametrize("content", [b"", b"RIFF\0\0\0\0WAVEfmt ", b"ffconcat version 1.0\nfile other.wav\n"])
def test_a_broken_file_or_a_playlist_is_refused(tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    wavfile.write("other.wav", RATE, TONE)
    (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.wav is not a readable audio"):
        audio_blocks(tmp_path / "bad.wav")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.wav cannot be opened"):
        audio_blocks(tmp_path / "gone.wav")
