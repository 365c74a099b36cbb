"""Models that the user has trained or brought."""

import io
import tempfile
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from streetphys_core.response.model import CARD_FILE, WEIGHTS_FILE, ResponseModel, load_model, save_model
from streetphys_core.workspace.settings import load_settings
from streetphys_core.workspace.store import Named, Workspace, clean_name


class SavedModel(Named):
    """Its card and weights lie beside it. It is listed only once they are whole."""

    added: float = Field(default_factory=time.time)
    for_maps: bool
    """False for a forecast model, which needs a walker's own past and so cannot drive a map."""


def list_models(workspace: Workspace) -> tuple[list[SavedModel], list[str]]:
    """The saved models, and a message for each one that cannot be opened."""
    return workspace.load_all("models/*/model.json", SavedModel)


def model_folder(workspace: Workspace, saved: SavedModel) -> Path:
    return workspace.root / "models" / saved.id


def add_model(workspace: Workspace, model: ResponseModel) -> SavedModel:
    saved = SavedModel(name=clean_name(model.card.name), for_maps=model.card.mode == "response")
    with workspace.adding(folder := model_folder(workspace, saved)):
        save_model(model, folder)
        return workspace.save_listed(folder / "model.json", saved)


def import_model(workspace: Workspace, files: Mapping[str, bytes]) -> SavedModel:
    """Add the model in a card and a weights file, whatever they have been renamed to."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, CARD_FILE if name.lower().endswith(".json") else WEIGHTS_FILE).write_bytes(content)
        return add_model(workspace, load_model(Path(folder)))


def model_files(workspace: Workspace, saved: SavedModel) -> bytes:
    """A zip of the folder that `streetphys predict --model` takes."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in (CARD_FILE, WEIGHTS_FILE):
            archive.write(model_folder(workspace, saved) / name, name)
    return packed.getvalue()


def load_saved(workspace: Workspace, saved: SavedModel | None) -> ResponseModel:
    """A saved model, or for None the shipped one."""
    return load_model(None if saved is None else model_folder(workspace, saved))


def model_in_use(workspace: Workspace) -> SavedModel | None:
    """The model that drives maps and scenarios; None for the shipped one."""
    chosen = load_settings(workspace).model
    return next((saved for saved in list_models(workspace)[0] if saved.id == chosen and saved.for_maps), None)


def delete_model(workspace: Workspace, saved: SavedModel) -> None:
    workspace.delete(model_folder(workspace, saved))
