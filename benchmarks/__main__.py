"""Time each feature through the page, the command line and Python, and print a Markdown table."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import traceback
from collections import defaultdict
from contextlib import ExitStack, chdir
from pathlib import Path

import psutil

from benchmarks.cases import CASES
from benchmarks.inputs import Inputs
from benchmarks.meter import metered, time_command, time_python
from benchmarks.on_page import COUNT_RUNS, Dashboard
from benchmarks.pages import WATCH
from streetphys_core.workspace.store import Workspace
from tests.chromium import chromium, new_page, serving

INTERFACES = {"page": "Page", "command": "Command line", "python": "Python"}
_PATIENCE_MS = 180_000


class Pages:
    """Times cases on one server and browser, which start with the first of them."""

    def __init__(self, inputs, stack):
        self.inputs, self.stack, self.app = inputs, stack, None

    def __call__(self, prepare):
        if self.app is None:
            page = new_page(self.stack.enter_context(chromium()))
            page.set_default_timeout(_PATIENCE_MS)
            page.add_init_script(WATCH + COUNT_RUNS)
            folder, others = Path("workspace").resolve(), set(psutil.Process().children())
            self.app = Dashboard(
                self.stack.enter_context(serving(folder)), Workspace(folder), self.inputs, page
            )
            (self.server,) = set(psutil.Process().children()) - others
        try:
            act = prepare(self.app)
            with metered(self.server.pid) as usage:
                act()
            self.app.check()
        finally:
            self.app.page.goto("about:blank")
            self.app.forget()
        return usage


def measure(cases, interfaces, size):
    """Each case's row of the table, at one size."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        inputs = Inputs(size)
        timers = {"page": Pages(inputs, stack), "command": time_command, "python": time_python}
        for case in cases:
            for name in case.needs.split():
                getattr(inputs, name)
            row = [case.feature, f"{case.usual[0] * size:,.0f} {case.usual[1]}" if case.usual else ""]
            for interface in interfaces:
                job = getattr(case, interface)
                row.append(_cell(timers[interface], job) if job else "")
            print(*row, sep=" | ", file=sys.stderr)
            yield row


def _cell(timer, job):
    try:
        usage = timer(job)
    except Exception:  # One broken case should not cost the others their figures.
        traceback.print_exc()
        return "failed"
    wall, cpu = (f"{seconds:.{2 if usage.wall_s < 1 else 1}f}" for seconds in (usage.wall_s, usage.cpu_s))
    return f"**{wall}** ({cpu}) s, {round(usage.peak_mb, -1):,.0f} MB"


def measure_beside(checkout, features, interfaces, size):
    """The rows of another checkout's own benchmarks, for those of the features that it has."""

    def printed(*words):
        there = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout)}}
        return subprocess.run([sys.executable, *words], stdout=subprocess.PIPE, text=True, **there).stdout

    known = printed(
        "-c", "from benchmarks.cases import CASES; print(*(one.feature for one in CASES))"
    ).split()
    if not (shared := [feature for feature in features if feature in known]):
        return []
    table = printed("-m", "benchmarks", "--feature", *shared, "--interface", *interfaces, "--size", str(size))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def _wall_s(cell):
    return float(cell.split("**")[1]) if "**" in cell else math.inf


def middle_cells(rows):
    """For each feature and input, the cells with the median wall time among its rounds."""
    rounds = defaultdict(list)
    for feature, amount, *cells in rows:
        rounds[feature, amount].append(cells)
    return {
        case: [sorted(cells, key=_wall_s)[len(cells) // 2] for cells in zip(*timed, strict=True)]
        for case, timed in rounds.items()
    }


def _compared(ours, theirs):
    now_s, then_s = _wall_s(ours), _wall_s(theirs)
    return f"{ours}; was {then_s:g} s" if math.isfinite(now_s + then_s) else ours


def main():
    features = [case.feature for case in CASES]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--feature", nargs="+", choices=features, default=features)
    parser.add_argument("--interface", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--size", nargs="+", type=float, default=[1, 10], help="multiples of the usual input")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="time this one too, by turns")
    parser.add_argument("--rounds", type=int, default=1, help="give the median of so many")
    chosen = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    os.environ["STREETPHYS_WORKSPACE"] = "unused-workspace"  # Within each scratch folder.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled.
    cases = [
        case
        for case in CASES
        if case.feature in chosen.feature and any(getattr(case, name) for name in chosen.interface)
    ]
    ours, theirs = [], []
    for size in chosen.size * chosen.rounds:
        sized = [case for case in cases if case.usual or size == 1]
        ours += measure(sized, chosen.interface, size)
        if chosen.beside:
            names = [case.feature for case in sized]
            theirs += measure_beside(chosen.beside.resolve(), names, chosen.interface, size)
    other = middle_cells(theirs)
    rows = [
        [*case, *(map(_compared, cells, other[case]) if case in other else cells)]
        for case, cells in middle_cells(ours).items()
    ]
    header = ["Feature", "Input", *(INTERFACES[name] for name in chosen.interface)]
    for row in (header, ["---"] * len(header), *sorted(rows, key=lambda row: features.index(row[0]))):
        print(f"| {' | '.join(row)} |")
    sys.exit(any("failed" in row for row in ours))


if __name__ == "__main__":
    main()
