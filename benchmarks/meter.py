"""Wall time, CPU time and peak memory of a job, through each interface."""

import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from tests.chromium import STREETPHYS

_SAMPLE_S = 0.05
_SESSION = """
import pickle, sys
job = pickle.loads(bytes.fromhex(sys.argv[1]))()
input("ready\\n")
job()
input("done\\n")
"""


@dataclass
class Usage:
    wall_s: float = 0
    cpu_s: float = 0
    peak_mb: float = 0


def _total(root, amount):
    """Summed over a process and its descendants, any of which may end meanwhile."""
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += amount(process)
    return total


@contextmanager
def metered(pid):
    """What a process and its descendants use during the block. Their memory is sampled."""
    root, usage, over = psutil.Process(pid), Usage(), threading.Event()

    def sample():
        while True:
            usage.peak_mb = max(usage.peak_mb, _total(root, lambda one: one.memory_info().rss) / 1e6)
            if over.wait(_SAMPLE_S):
                return

    def cpu_s():
        return _total(root, lambda one: sum(one.cpu_times()[:4]))

    sampler = threading.Thread(target=sample)
    sampler.start()
    began_cpu_s, began_s = cpu_s(), time.perf_counter()
    try:
        yield usage
        usage.wall_s, usage.cpu_s = time.perf_counter() - began_s, cpu_s() - began_cpu_s
    finally:
        over.set()
        sampler.join()


def time_command(words):
    """From the start of the process to its exit."""
    before_s, began_s = sum(os.times()[2:4]), time.perf_counter()
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*STREETPHYS, *words.split()], **quiet) as command, metered(command.pid) as usage:
        said, _ = command.communicate()
        wall_s = time.perf_counter() - began_s
    if command.returncode:
        raise RuntimeError(said)
    return Usage(wall_s, sum(os.times()[2:4]) - before_s, usage.peak_mb)


def time_python(prepare):
    """The job that `prepare` returns, in a process of its own."""
    words = [sys.executable, "-c", _SESSION, pickle.dumps(prepare).hex()]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as session:
        session.stdout.readline()
        with metered(session.pid) as usage:
            print(file=session.stdin, flush=True)
            if session.stdout.readline() != "done\n":
                raise RuntimeError("The job failed; its traceback is above.")
        print(file=session.stdin, flush=True)
    return usage
