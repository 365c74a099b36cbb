"""The room's photos, votes and proposals, in one SQLite file that the host and the guests share."""

import io
import random
import sqlite3
import unicodedata
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import ConfigDict, RootModel

from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.names import free_name
from streetphys_core.perception.refine import check_scorer, pair_worth
from streetphys_core.perception.scorer import Agreement
from streetphys_core.perception.votes import score_votes, strength_covariance
from streetphys_core.quantities import CRITERIA
from streetphys_core.readers.votes import OUTCOMES
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.workshop.words import RoomWords

_SCORE_COLUMNS = ["photo", "criterion", "score", "error", "q_score", "votes"]

SIDE_PX = 640

FORMAT = 1
HANDS = ""
"""The voter under which a show of hands is kept."""
MAX_PHOTOS = 100
MAX_NAME_LENGTH = 40
MAX_PROPOSALS = 200
MAX_SENDS = 10
MAX_HANDS = 500
MAX_VOTES = 50_000

_WAIT_S = 30
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS question (id INTEGER PRIMARY KEY, criterion TEXT NOT NULL);
INSERT OR IGNORE INTO question VALUES (1, 'beautiful');
CREATE TABLE IF NOT EXISTS photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, jpeg BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS votes (
    voter TEXT NOT NULL,
    criterion TEXT NOT NULL,
    left_id INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    right_id INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    winner TEXT NOT NULL,
    hands INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS votes_by_voter ON votes (voter, criterion);
CREATE TABLE IF NOT EXISTS proposals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    guest TEXT NOT NULL UNIQUE,
    name TEXT,
    scenario TEXT,
    sends INTEGER NOT NULL
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Proposal:
    """A guest's scenario, with its stretches along the outbound walk. The name is as the guest typed it."""

    name: str
    scenario: Scenario


@dataclass(frozen=True, eq=False)
class RoomResults:
    proposals: tuple[Proposal, ...]
    scores: pd.DataFrame
    """As `photo_scores` gives them."""
    photos: Mapping[str, bytes]
    """Each photo's name, and a small JPEG of it with no metadata."""
    agreement: Mapping[str, Agreement] = field(default_factory=dict)
    """Of the model with the votes, for each question that was put in words."""


@dataclass(frozen=True)
class Pair:
    """Two photos by their ids, and what is asked about them."""

    criterion: str
    left: int
    right: int


class _Stored(RootModel[Scenario]):
    model_config = ConfigDict(ser_json_inf_nan="strings")


@dataclass(frozen=True)
class Room:
    """Each method is one transaction, so any number of threads and processes can use the file at once."""

    path: Path

    @property
    def words(self) -> RoomWords:
        return RoomWords(self.path.with_name(f"{self.path.stem}-words"))

    def embeddings(self) -> pd.DataFrame:
        return self.words.embeddings(self.photo_names())

    def criterion(self) -> str:
        """What the room is being asked about the photos."""
        with self._open() as db:
            return str(db.execute("SELECT criterion FROM question").fetchone()[0])

    def ask(self, criterion: str) -> None:
        self._check_criterion(criterion)
        with self._open(write=True) as db:
            db.execute("UPDATE question SET criterion = ?", (criterion,))

    def photo_names(self) -> dict[int, str]:
        with self._open() as db:
            return dict(db.execute("SELECT id, name FROM photos ORDER BY id"))

    def jpeg(self, photo: int) -> bytes:
        """Empty if the photo has been removed."""
        with self._open() as db:
            found = db.execute("SELECT jpeg FROM photos WHERE id = ?", (photo,)).fetchone()
        return bytes(found[0]) if found else b""

    def add_photo(self, name: str, jpeg: bytes) -> None:
        """A photo that is already there is skipped, and another one of the same name is numbered."""
        with self._open(write=True) as db:
            if db.execute("SELECT 1 FROM photos WHERE jpeg = ?", (jpeg,)).fetchone():
                return
            taken = [known for (known,) in db.execute("SELECT name FROM photos")]
            if len(taken) >= MAX_PHOTOS:
                raise InputError(f"A workshop takes up to {MAX_PHOTOS} photos. Remove one to add {name}.")
            free = free_name(name, taken, is_file=True)
            db.execute("INSERT INTO photos (name, jpeg) VALUES (?, ?)", (free, jpeg))

    def remove_photo(self, photo: int) -> None:
        """The votes on it go with it."""
        with self._open(write=True) as db:
            db.execute("DELETE FROM photos WHERE id = ?", (photo,))

    def next_pair(self, voter: str, criterion: str, *, besides: Pair | None = None) -> Pair | None:
        """A pair that the voter has not judged and that the votes so far say least about, on random sides.

        So photos with no votes come first, and then pairs that join groups which have not yet met. For a
        question in words, it is the pair that would teach their scorer the most.
        """
        with self._open() as db:
            photos = [photo for (photo,) in db.execute("SELECT id FROM photos")]
            met = db.execute(
                "SELECT left_id, right_id, SUM(hands), MAX(voter = ?) FROM votes WHERE criterion = ? "
                "GROUP BY left_id, right_id",
                (voter, criterion),
            ).fetchall()
        judged = {frozenset((left, right)) for left, right, _, own in met if own}
        open_pairs = [pair for pair in combinations(photos, 2) if frozenset(pair) not in judged]
        if not open_pairs:
            return None
        hands = {(left, right): count for left, right, count, _ in met}
        doubt = self._worth(photos, criterion) or _doubt(photos, hands)
        skipped = {besides.left, besides.right} if besides else set()
        # Chance decides among pairs that are nearly as good, so that guests get different ones.
        chosen = min(
            open_pairs, key=lambda pair: (len(skipped & set(pair)), -doubt[pair] * random.uniform(0.9, 1))
        )
        return Pair(criterion, *random.sample(chosen, 2))

    def vote(self, voter: str, pair: Pair, hands: Mapping[str, int]) -> None:
        """Record how many chose each of OUTCOMES, in place of the voter's earlier answer on that pair."""
        self._check_criterion(pair.criterion)
        most = MAX_HANDS if voter == HANDS else 1
        if not (
            hands.keys() <= set(OUTCOMES) and 0 < sum(hands.values()) <= most and min(hands.values()) >= 0
        ):
            raise InputError(f"Count between 1 and {MAX_HANDS} hands for a pair.")
        both = pair.left, pair.right
        with self._open(write=True) as db:
            if db.execute("SELECT COUNT(*) FROM photos WHERE id IN (?, ?)", both).fetchone()[0] != 2:
                raise InputError("One of these photos has been removed, so this vote was not counted.")
            db.execute(
                "DELETE FROM votes WHERE voter = ? AND criterion = ? "
                "AND left_id IN (?, ?) AND right_id IN (?, ?)",
                (voter, pair.criterion, *both, *both),
            )
            if db.execute("SELECT COUNT(*) FROM votes").fetchone()[0] >= MAX_VOTES:
                raise InputError(f"This workshop has reached its limit of {MAX_VOTES:,} votes.")
            db.executemany(
                "INSERT INTO votes VALUES (?, ?, ?, ?, ?, ?)",
                [(voter, pair.criterion, *both, winner, n) for winner, n in hands.items() if n],
            )

    def votes_by(self, voter: str, criterion: str) -> int:
        with self._open() as db:
            query = "SELECT TOTAL(hands) FROM votes WHERE voter = ? AND criterion = ?"
            return int(db.execute(query, (voter, criterion)).fetchone()[0])

    def votes(self) -> pd.DataFrame:
        """A row for each vote or raised hand, in the layout of `read_votes`. It does not say who voted."""
        with self._open() as db:
            rows = db.execute(
                "SELECT a.name, b.name, winner, criterion, hands FROM votes "
                "JOIN photos a ON a.id = left_id JOIN photos b ON b.id = right_id ORDER BY votes.rowid"
            ).fetchall()
        each = [row[:4] for row in rows for _ in range(row[4])]
        return pd.DataFrame(each, columns=["left", "right", "winner", "criterion"])

    def propose(self, guest: str, name: str, scenario: Scenario) -> None:
        """Each guest has one proposal, which a later one replaces."""
        name = _one_line(name)
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise InputError(f"Give your proposal a name of up to {MAX_NAME_LENGTH} characters.")
        if not any(one.columns for one in scenario.interventions):
            raise InputError("This changes nothing yet. Move a slider first.")
        with self._open(write=True) as db:
            sends = dict(db.execute("SELECT guest, sends FROM proposals"))
            if sends.get(guest, 0) >= MAX_SENDS:
                raise InputError(f"You have sent {MAX_SENDS} versions, which is the limit.")
            if guest not in sends and len(sends) >= MAX_PROPOSALS:
                raise InputError(f"This workshop has reached its limit of {MAX_PROPOSALS} proposals.")
            db.execute(
                "INSERT INTO proposals (guest, name, scenario, sends) VALUES (?, ?, ?, 1) "
                "ON CONFLICT (guest) "
                "DO UPDATE SET name = excluded.name, scenario = excluded.scenario, sends = sends + 1",
                (guest, name, _Stored(scenario).model_dump_json()),
            )

    def proposals(self, guest: str | None = None) -> dict[int, Proposal]:
        """Everyone's or one guest's, by id, in order of arrival."""
        with self._open() as db:
            rows = db.execute(
                "SELECT id, name, scenario FROM proposals "
                "WHERE scenario IS NOT NULL AND guest = COALESCE(?, guest) ORDER BY id",
                (guest,),
            )
            return {id: Proposal(name, _Stored.model_validate_json(text).root) for id, name, text in rows}

    def remove_proposal(self, proposal: int) -> None:
        """Its row stays, empty, so that the guest's sends still count."""
        with self._open(write=True) as db:
            db.execute("UPDATE proposals SET name = NULL, scenario = NULL WHERE id = ?", (proposal,))

    def clear(self) -> None:
        """Forget the votes and proposals, as after a rehearsal, and keep the photos."""
        with self._open(write=True) as db:
            db.execute("DELETE FROM votes")
            db.execute("DELETE FROM proposals")

    def results(self) -> RoomResults:
        photos = {name: self.jpeg(photo) for photo, name in self.photo_names().items()}
        return RoomResults(
            tuple(self.proposals().values()), photo_scores(self.votes()), photos, self.agreement()
        )

    def agreement(self) -> dict[str, Agreement]:
        """How often the words alone chose as the room did, for each question in words that has a winner."""
        embeddings, votes = self.embeddings(), self.votes()
        found: dict[str, Agreement] = {}
        for scorer in self.words.scorers():
            found |= check_scorer(scorer, embeddings, votes)
        return found

    def file_content(self) -> bytes:
        """The whole file as of one moment, even while guests are voting."""
        with self._open() as db:
            db.execute("SELECT 1 FROM question").fetchone()  # The first read takes the transaction's lock.
            return db.serialize()

    def _worth(self, photos: list[int], criterion: str) -> dict[tuple[int, int], float] | None:
        """None unless the question is in words, and the model has seen every photo."""
        if (scorer := self.words.scorer(criterion)) is None:
            return None
        names = self.photo_names()
        embeddings = self.words.embeddings({photo: names[photo] for photo in photos if photo in names})
        if len(embeddings) < len(photos):
            return None
        worth = pair_worth(scorer, criterion, embeddings, self.votes()).to_numpy()
        return {(photos[a], photos[b]): worth[a, b] for a, b in combinations(range(len(photos)), 2)}

    def _check_criterion(self, criterion: str) -> None:
        if criterion not in CRITERIA and self.words.scorer(criterion) is None:
            raise InputError(f"Choose among {', '.join(CRITERIA)}, or give other words with their opposite.")

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=_WAIT_S, isolation_level=None)) as db, db:
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version > FORMAT:
                    raise WorkspaceError(
                        f"{self.path} was saved by a newer StreetPhys. Update StreetPhys to open it."
                    )
                if version == 0:
                    db.executescript(_SCHEMA)
                db.execute("PRAGMA foreign_keys = ON")
                db.execute("PRAGMA secure_delete = ON")
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
        except sqlite3.Error as error:
            raise WorkspaceError(
                f"{self.path} could not be used ({error}). Free some space, restore it from a backup, "
                "or remove it."
            ) from error


def photo_scores(votes: pd.DataFrame) -> pd.DataFrame:
    """A row for each photo and criterion, as `score_votes` defines them, highest first."""
    if votes.empty:
        return pd.DataFrame(columns=_SCORE_COLUMNS)
    wide = score_votes(votes)
    scores = pd.concat(
        pd.DataFrame(
            {
                "photo": wide["image"],
                "criterion": criterion,
                "score": wide[criterion],
                "error": wide[f"{criterion}_error"],
                "q_score": wide[f"{criterion}_q_score"],
                "votes": wide[f"{criterion}_comparisons"],
            }
        )
        for criterion in votes["criterion"].unique()
    )
    return scores.dropna().sort_values(["criterion", "score"], ascending=[True, False], ignore_index=True)


def bare_jpeg(image: Image.Image) -> bytes:
    """A small JPEG of the pixels alone: no position, time, camera or comment."""
    small = image.convert("RGB")
    small.thumbnail((SIDE_PX, SIDE_PX))
    Image.frombytes("RGB", small.size, small.tobytes()).save(file := io.BytesIO(), "JPEG", quality=82)
    return file.getvalue()


def photos_zip(photos: Mapping[str, bytes]) -> bytes:
    """The photos under the names that the votes use."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, jpeg in photos.items():
            archive.writestr(name, jpeg)
    return packed.getvalue()


def _doubt(photos: list[int], votes: Mapping[tuple[int, int], int]) -> dict[tuple[int, int], float]:
    """The variance of the gap in strength between each two photos, had every contest been even."""
    place = {photo: number for number, photo in enumerate(photos)}
    information = np.zeros((len(photos), len(photos)))
    for (left, right), hands in votes.items():
        information[place[left], place[right]] = hands / 4
    covariance = strength_covariance(information)
    gaps = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
    return {(left, right): gaps[place[left], place[right]] for left, right in combinations(photos, 2)}


def _one_line(typed: str) -> str:
    """Without control characters, or the marks that would reverse the text around it."""
    kept = (
        letter
        for letter in " ".join(typed.split())
        if unicodedata.category(letter) not in ("Cc", "Cs")
        and unicodedata.bidirectional(letter) not in ("LRO", "RLO", "LRE", "RLE", "LRI", "RLI", "FSI")
    )
    return "".join(kept).strip()
