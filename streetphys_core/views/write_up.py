"""A study's write-up: its methods, tables and figures, and a script that makes them again."""

import io
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from pprint import pformat
from textwrap import indent

from streetphys_core.analysis.report import SOUND_TABLES, Analysis
from streetphys_core.atomic import discard, saving, together
from streetphys_core.recordings.track import listed_as
from streetphys_core.views.methods import methods_markdown
from streetphys_core.views.study_pictures import KINDS, study_pictures
from streetphys_core.writers import table_bytes

_SCRIPT = '''"""Write this up again, in "reproduced": python reproduce.py WALK_FILES_OR_FOLDERS"""

import sys
from pathlib import Path

import streetphys_core as sp

HERE = Path(__file__).parent
# Each walk's walker or file, route, seconds and check sum, in the order that numbers them.
WALKS = {walks}
READING = {reading}

walks = sp.read_walks(sys.argv[1:] or HERE / "walks", names={names!r}, listed=WALKS, **READING)
analysis = sp.analyse_walks(
    walks,
{asked}    exclusions=sp.Exclusions(
{exclusions}    ),
)
sp.write_up(analysis, HERE / "reproduced", reading=READING)
print(analysis["effects"][["factor", "target", "estimate", "low", "high", "p"]].to_string(index=False))
'''


def write_up(
    analysis: Analysis,
    path: str | os.PathLike[str],
    *,
    with_walks: bool = False,
    reading: Mapping[str, object] | None = None,
) -> None:
    """Save the write-up in a folder or a .zip, whole or not at all.

    It holds no position unless `with_walks` adds the walk tables. `reading` has the options that the script
    must give to `read_walks`.
    """
    path, files = Path(path), write_up_files(analysis, with_walks=with_walks, reading=reading)
    if path.suffix.lower() == ".zip":
        with saving(path) as scratch:
            scratch.write_bytes(zipped(files))
        return
    with together():
        for name, content in files.items():
            with saving(path / name) as scratch:
                scratch.write_bytes(content)
        # What an earlier analysis left would pass for this one's.
        figures = [old for kind in KINDS for old in path.glob(f"figures/{kind}-*.svg")]
        for old in (*figures, *(path / f"{name}.csv" for name in SOUND_TABLES)):
            discard(old)


def write_up_files(
    analysis: Analysis, *, with_walks: bool = False, reading: Mapping[str, object] | None = None
) -> dict[str, bytes]:
    script = _SCRIPT.format(
        walks=pformat(list(map(listed_as, analysis.walks)), compact=True, width=110),
        reading=pformat(dict(reading or {})),
        names=[*analysis.targets, *analysis.factors],
        asked=_keywords({name: getattr(analysis, name) for name in ("factors", "targets", "primary")}, 4),
        exclusions=_keywords(analysis.exclusions.model_dump(), 8),
    )
    files = {"methods.md": methods_markdown(analysis).encode(), "reproduce.py": script.encode()}
    files |= {f"{name}.csv": table_bytes(table, ".csv") for name, table in analysis.items()}
    files |= {f"figures/{name}.svg": one.svg.encode() for name, one in study_pictures(analysis).items()}
    for number, walk in enumerate(analysis.walks if with_walks else (), 1):
        files[f"walks/{number:03d}.parquet"] = table_bytes(walk, ".parquet")
    return files


def zipped(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def _keywords(values: Mapping[str, object], spaces: int) -> str:
    lines = (f"{name}={pformat(value, compact=True, sort_dicts=False)},\n" for name, value in values.items())
    return indent("".join(lines), " " * spaces)
