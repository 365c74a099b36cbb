"""Write requirements.txt and requirements-dev.txt from the versions that are installed and tested."""

import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
HEADER = "# Written by scripts/pin_requirements.py from pyproject.toml.\n"


def pins(wanted: list[str]) -> set[str]:
    """These requirements and all that they need. Local labels such as +cpu differ between machines."""
    found: dict[tuple[str, frozenset[str]], str] = {}
    waiting = [Requirement(line) for line in wanted]
    while waiting:
        requirement = waiting.pop()
        key = canonicalize_name(requirement.name), frozenset(requirement.extras)
        if key not in found:
            installed = distribution(requirement.name)
            found[key] = f"{key[0]}=={installed.version.partition('+')[0]}\n"
            for need in map(Requirement, installed.requires or []):
                if not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in ("", *key[1])):
                    waiting.append(need)
    return set(found.values())


if __name__ == "__main__":
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    running = pins(project["dependencies"])
    testing = pins(project["optional-dependencies"]["dev"]) - running
    (ROOT / "requirements.txt").write_text(HEADER + "".join(sorted(running)))
    (ROOT / "requirements-dev.txt").write_text(HEADER + "-r requirements.txt\n" + "".join(sorted(testing)))
