import os
import time

import pandas as pd
import psutil
import pytest
from distributed import LocalCluster

from streetphys_core.perception.batch import score_source
from tests.pictures import ColourMeter, numbered_photos


class SlowMeter(ColourMeter):
    """Slow enough to be caught at work. Its green is the number of the process that did the work."""

    def values_of(self, views):
        time.sleep(0.1)
        return [values | {"green": os.getpid()} for values in super().values_of(views)]


# Dask leaves the dead worker's sockets to the garbage collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_the_job_finishes_though_its_only_worker_is_killed(tmp_path):
    photos = numbered_photos(tmp_path / "photos", 60)
    local = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False},
        local_directory=tmp_path / "dask",
        **local,
    ) as cluster:
        victim = cluster.workers[0].pid

        def kill_midway(progress):
            if progress.done == 20:
                psutil.Process(victim).kill()

        address = cluster.scheduler_address
        score_source(
            photos, tmp_path / "out.csv", analyser=SlowMeter(), scheduler=address, progress=kill_midway
        )
        assert not [name for name in cluster.scheduler.worker_plugins if name.startswith("streetphys")]
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["red"].tolist() == list(range(60))
    assert set(table["green"]) - {os.getpid()} > {victim}
