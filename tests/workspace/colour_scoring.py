"""The scoring job with a stand-in for the models. With DIE set, it is killed while it saves its scores."""

import os
import runpy
import signal
import sys

from streetphys_core.perception import batch
from tests.pictures import ColourMeter


def _die_in_the_save(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("scores.parquet"):
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    batch.load_analyser = lambda **_: ColourMeter()
    if os.environ.get("DIE"):
        sys.addaudithook(_die_in_the_save)
    else:
        ColourMeter.values_of = None  # Every result must now come from the journal.
    runpy.run_module("streetphys_core.workspace.scoring", run_name="__main__")
