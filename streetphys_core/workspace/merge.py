"""Adding one workspace's things to another, with nothing overwritten."""

import filecmp
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from streetphys_core.atomic import write_bytes
from streetphys_core.errors import WorkspaceError
from streetphys_core.workspace.layout import KINDS, document_of, kind_of, portable_document, stored_items
from streetphys_core.workspace.store import Document, Named, Workspace, free_name, new_id

_REFERENCES = {"map": "maps", "album": "albums", "scorer": "scorers", "route": "routes", "model": "models"}
"""The fields in which a document gives the id of another thing."""


@dataclass
class Merged:
    """Things by their paths in the source."""

    added: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    """Those that the workspace already had in the same form."""
    withheld: list[str] = field(default_factory=list)
    """Single files of which the workspace has its own."""


def merge(source: Workspace, workspace: Workspace) -> Merged:
    """Move what is new from `source`, which must be on the same disk, all together or not at all.

    A thing that differs from the workspace's own comes as a copy with a new id and a numbered name.
    """
    items, result = stored_items(source), Merged()
    ids: dict[str, str] = {}
    moves: dict[str, str] = {}
    with workspace.writing():
        for folder, kind in KINDS.items():
            own = workspace.load_all(f"{folder}/*/{kind.document}", Named)[0]
            taken = {one.name for one in own}
            for item in (item for item in items if kind_of(item) is kind):
                document = _referring(portable_document(source, item), ids)
                assert isinstance(document, Named)
                numbered = re.compile(rf"{re.escape(document.name)}( \(\d+\))?")
                for other in (one for one in own if numbered.fullmatch(one.name)):
                    if _holds_all(workspace, f"{folder}/{other.id}", document, source, items[item]):
                        ids[item] = other.id
                        result.present.append(item)
                        break
                else:
                    ids[item] = new_id() if (workspace.root / item).exists() else item.partition("/")[2]
                    taken.add(name := free_name(document.name, taken))
                    _rewrite(source, item, document.changed(id=ids[item], name=name))
                    moves[item] = f"{folder}/{ids[item]}"
        for item in (item for item in items if kind_of(item) is None):
            document = _referring(portable_document(source, item), ids)
            if not (workspace.root / item).exists():
                _rewrite(source, item, document)
                moves[item] = item
            elif _choices(document) != _choices(portable_document(workspace, item)):
                result.withheld.append(item)
        with workspace.adding(*(workspace.root / target for target in moves.values())):
            for item, target in moves.items():
                (workspace.root / target).parent.mkdir(parents=True, exist_ok=True)
                (source.root / item).rename(workspace.root / target)
    result.added += moves
    return result


def _referring(document: Document, ids: Mapping[str, str]) -> Document:
    """The document, with the ids that the things it refers to have now."""
    old = {name: f"{folder}/{getattr(document, name, None)}" for name, folder in _REFERENCES.items()}
    return document.changed(**{name: ids[item] for name, item in old.items() if item in ids})


def _choices(document: Document) -> dict[str, object]:
    return document.model_dump(exclude={"revision", "route"})


def _rewrite(source: Workspace, item: str, document: Document) -> None:
    write_bytes(source.root / document_of(item), document.as_json())


def _holds_all(workspace: Workspace, own: str, document: Named, source: Workspace, names: list[str]) -> bool:
    """Whether the workspace's thing `own` has this document, by whatever name, and all these files."""
    try:
        other = portable_document(workspace, own)
    except WorkspaceError:
        return False
    assert isinstance(other, Named)
    pairs = {source.root / name: workspace.root / own / name.split("/", 2)[2] for name in names}
    return other == document.changed(id=other.id, name=other.name, revision=other.revision) and all(
        ours.is_file() and filecmp.cmp(theirs, ours, shallow=False)
        for theirs, ours in pairs.items()
        if ours != workspace.root / document_of(own)
    )
