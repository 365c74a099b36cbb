"""The samples of an audio file, or of a video's sound track."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from streetphys_core.errors import InputError
from streetphys_core.readers.files import parsing

BLOCK_SAMPLES = 2**16

# Only containers that hold their own sound: a playlist could name other files or addresses.
_SELF_CONTAINED = {
    "format_whitelist": "wav,w64,aiff,caf,flac,mp3,aac,ogg,mov,matroska,avi,mpegts",
    "protocol_whitelist": "none",
}


def audio_blocks(path: Path) -> tuple[float, Iterator[NDArray[np.floating]]]:
    """The rate in Hz, and the first channel in blocks, with full scale at ±1.

    Channels are not mixed, since a mix is up to 6 dB quieter than the microphone that was calibrated.
    Damage further into the file raises InputError when its block is reached.
    """
    with _opened(path) as container:
        rate_hz = next(container.decode(audio=0)).sample_rate
    return float(rate_hz), _blocks(path, rate_hz)


def _blocks(path: Path, rate_hz: int) -> Iterator[NDArray[np.floating]]:
    with _opened(path) as container:
        resampler = av.AudioResampler("flt", rate=rate_hz, frame_size=BLOCK_SAMPLES)
        for frame in chain(container.decode(audio=0), [None]):
            for block in resampler.resample(frame):
                yield np.asarray(block.to_ndarray()[0, :: block.layout.nb_channels], dtype=np.float32)


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path.name} cannot be opened ({error.strerror}). Check the path.") from error
    with (
        file,
        parsing(path, "audio or video"),
        av.open(file, "r", container_options=_SELF_CONTAINED, metadata_errors="ignore") as container,
    ):
        if not container.streams.audio:
            raise InputError(f"{path.name} has no sound track. Use a recording that was made with sound.")
        yield container
