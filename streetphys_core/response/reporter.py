"""Turns the progress of one fit among several into reports on the whole job."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from streetphys_core.response.options import Progress

Listener = Callable[[Progress], None]
QUIET_S = 0.2


@dataclass
class Reporter:
    """Reports on fit `number`, counted from 0, out of `fits`."""

    listener: Listener | None
    label: str
    number: int
    fits: int
    _share: float = 0.0
    _last_s: float = -QUIET_S

    def alive(self) -> None:
        """Give the listener a chance to cancel. Cheap enough for an inner loop."""
        if time.monotonic() - self._last_s >= QUIET_S:
            self.reached(self._share)

    def reached(
        self,
        share: float,
        step: int | None = None,
        training_loss: float | None = None,
        validation_loss: float | None = None,
    ) -> None:
        self._share, self._last_s = share, time.monotonic()
        if self.listener:
            done = (self.number + share) / self.fits
            self.listener(Progress(done, self.label, step, training_loss, validation_loss))
