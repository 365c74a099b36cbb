"""The questions that a room is asked in words of the host's own, and what the model sees in its photos."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
from safetensors import SafetensorError

from streetphys_core.atomic import write_bytes
from streetphys_core.errors import WorkspaceError
from streetphys_core.perception.scorer import Scorer, load_scorer, save_scorer


@dataclass(frozen=True)
class RoomWords:
    """A folder that the host writes and the guests' app reads. Neither needs a network to use it."""

    folder: Path

    def scorers(self) -> list[Scorer]:
        return [load_scorer(card.parent) for card in self.folder.glob("*/card.json")]

    def opposites(self) -> dict[str, str]:
        """Each question with its opposite."""
        return dict(sorted(pair for scorer in self.scorers() for pair in scorer.card.words.items()))

    def scorer(self, criterion: str) -> Scorer | None:
        """From the words alone, and never refined."""
        folder = self._folder_of(criterion)
        return load_scorer(folder) if (folder / "card.json").exists() else None

    def add(self, scorer: Scorer) -> None:
        (criterion,) = scorer.card.words
        save_scorer(scorer, self._folder_of(criterion))

    def embeddings(self, names: Mapping[int, str]) -> pd.DataFrame:
        """A row for each of these photos that has one, under its name."""
        try:
            kept = safetensors.numpy.load(self._embeddings.read_bytes()) if self._embeddings.exists() else {}
        except SafetensorError as error:
            raise WorkspaceError(
                f"{self._embeddings} is damaged. Remove it, and it is made again."
            ) from error
        rows = {name: kept[str(photo)] for photo, name in names.items() if str(photo) in kept}
        return pd.DataFrame(np.array(list(rows.values())), list(rows))

    def keep_embeddings(self, names: Mapping[int, str], embeddings: pd.DataFrame) -> None:
        """They are kept by id, since a new photo may take the name of one that was removed."""
        rows = {
            str(photo): np.ascontiguousarray(embeddings.loc[name], np.float32)
            for photo, name in names.items()
            if name in embeddings.index
        }
        write_bytes(self._embeddings, safetensors.numpy.save(rows))

    @property
    def _embeddings(self) -> Path:
        return self.folder / "embeddings.safetensors"

    def _folder_of(self, criterion: str) -> Path:
        return self.folder / hashlib.sha256(criterion.encode()).hexdigest()[:12]
