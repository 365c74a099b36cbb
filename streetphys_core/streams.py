"""What devices record, each on its own clock: seconds count from the start of the file."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from streetphys_core.geo import Floats

ChannelKind = Literal["ecg", "eeg", "other"]


@dataclass(frozen=True, eq=False)
class Channel:
    """Evenly spaced samples, the first at second 0. Samples that were lost are NaN."""

    name: str
    kind: ChannelKind
    unit: str
    """As the file states it, or empty."""
    rate_hz: float | None
    """None where the file does not say; a rate is never guessed."""
    samples: NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Intervals:
    """Times between heartbeats, in order."""

    end_s: Floats
    """When the beat that ends each interval fell."""
    rr_ms: Floats
    follows: NDArray[np.bool_]
    """Whether each interval starts at the beat that ended the last; only then may they be differenced."""
    duration_s: float


@dataclass(frozen=True, eq=False)
class Levels:
    """Equivalent sound levels, each over the span from `start_s` to `end_s`. A missing one is NaN."""

    start_s: Floats
    end_s: Floats
    level_db: Floats


@dataclass(frozen=True)
class Event:
    """A marker, or a labelled interval if it ends after it starts."""

    label: str
    start_s: float
    end_s: float
