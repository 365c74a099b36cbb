"""The dashboard on a port, in whichever workspace a file names, so that many tests can share one start."""

import sys
from pathlib import Path

from streetphys_core.cli import main
from streetphys_core.workspace.store import Workspace

if __name__ == "__main__":
    pointer, port = sys.argv[1:]
    Workspace.default = lambda: Workspace(Path(Path(pointer).read_text("utf-8")))
    sys.argv[1:] = ["app", "--no-browser", "--port", port]
    main()
