"""The planner's commands: `score`, `votes`, `rate`, `city` and `city-points`."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streetphys_core.atomic import together
from streetphys_core.cli import options
from streetphys_core.cli.options import keep_inputs, note, pairs
from streetphys_core.errors import InputError

if TYPE_CHECKING:
    from streetphys_core.perception.batch import Progress


HeadName = Literal[
    "svm", "direct", "paper-2", "paper-5", "paper-10", "forest-2", "forest-5", "forest-10", "ridge"
]

Streets = Annotated[Path, typer.Option(help="A layer of lines, or an .osm.pbf or .osm map.")]
Opposites = Annotated[list[str] | None, typer.Option(help="The opposite of each --criterion, in words.")]


def score(
    source: Annotated[
        Path, typer.Argument(metavar="FOLDER_OR_VIDEO", help="A folder or zip of photos, a photo or a video.")
    ],
    output: options.Output,
    positions: Annotated[
        Path | None, typer.Option(help="For photos: a table of file, lat, lon and perhaps heading.")
    ] = None,
    track: Annotated[Path | None, typer.Option(help="For a video: a track with times.")] = None,
    offset: Annotated[float, typer.Option(help="The second of the track at which the video starts.")] = 0,
    datum: options.Datum = "wgs84",
    panoramas: Annotated[
        bool | None, typer.Option(help="Whether 2:1 images are panoramas [default: judged for each].")
    ] = None,
    scorer: Annotated[Path | None, typer.Option(help="A scorer's folder [default: the shipped one].")] = None,
    criterion: Annotated[
        list[str] | None,
        typer.Option(help="One more criterion, in words such as walkable; repeat for several."),
    ] = None,
    opposite: Opposites = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep OUT.progress, so that other words take only seconds.")
    ] = False,
    segmenter: Annotated[
        str | None, typer.Option(help="A Hugging Face segmentation model, by name or folder.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(help="A folder with a copy of the backbone, instead of a download.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
) -> None:
    """Shares of the view and six perception scores for each photo, or each second of a video."""
    keep_inputs(output, source, positions, track)
    words = _with_opposites(criterion, opposite)
    from streetphys_core.perception.batch import score_source

    with showing_progress() as progress:
        summary = score_source(
            source,
            output,
            positions=positions,
            track=track,
            offset_s=offset,
            datum=datum,
            panoramas=panoramas,
            scorer=scorer,
            words=words,
            keep=keep,
            segmenter=segmenter,
            backbone=backbone,
            scheduler=scheduler,
            progress=progress,
        )
    resumed = f" ({summary.resumed:,} in an earlier run)" if summary.resumed else ""
    note(
        f"Images scored: {summary.images:,}{resumed}. "
        f"Rows with a position: {summary.located:,} of {summary.rows:,}."
    )
    if summary.unreadable:
        note(f"Could not be read: {summary.unreadable:,}. See {summary.unreadable_path}.")
    note(f"{summary.label}.")


def _with_opposites(criteria: list[str] | None, opposites: list[str] | None) -> dict[str, str]:
    if len(criteria or ()) != len(opposites or ()):
        raise InputError(
            "Each --criterion needs one --opposite, as in --criterion walkable --opposite unwalkable."
        )
    return dict(zip(criteria or (), opposites or (), strict=True))


@contextmanager
def showing_progress() -> Iterator[Callable[["Progress"], None]]:
    """One line that changes on a terminal, or a line every half minute in a log."""
    terminal = sys.stderr.isatty()
    shown_s = -math.inf

    def show(progress: "Progress") -> None:
        nonlocal shown_s
        if progress.done < progress.total and time.monotonic() - shown_s < (0.5 if terminal else 30):
            return
        shown_s = time.monotonic()
        left = f", {timedelta(seconds=math.ceil(progress.left_s))} left" if progress.left_s else ""
        line = f"{progress.done:,} of {progress.total:,} images{left}"
        typer.echo(f"\r{line:60}" if terminal else line, err=True, nl=not terminal)

    try:
        yield show
    finally:
        if terminal and shown_s > -math.inf:
            note("")


def votes(
    file: Annotated[Path, typer.Argument(help="Votes: left, right, winner and perhaps criterion.")],
    output: options.Output,
    column: options.Columns = None,
) -> None:
    """Bradley-Terry scores from 0 to 10, with errors, for each image in a table of pairwise votes."""
    from streetphys_core.perception.votes import score_votes
    from streetphys_core.readers.votes import read_votes
    from streetphys_core.writers import write_table

    keep_inputs(output, file)
    cast = read_votes(file, columns=pairs(column, "--column"))
    scores = score_votes(cast)
    write_table(scores, output)
    if alike := (cast["left"] == cast["right"]).sum():
        note(f"Left out {alike:,} of the votes, which compare an image with itself.")
    note(
        f"Scored {len(scores):,} images from {len(cast) - alike:,} votes: "
        f"{2 * (len(cast) - alike) / len(scores):.1f} comparisons an image. "
        "A score is ten times the chance of beating an average image."
    )


def rate(
    photos: Annotated[Path, typer.Argument(help="A folder or zip of photos.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="A folder for the scorer and its card.")],
    scores: Annotated[Path | None, typer.Option(help="A table of file names and scores, 0 to 10.")] = None,
    votes: Annotated[Path | None, typer.Option(help="A table of pairwise votes on the photos.")] = None,
    criterion: Annotated[
        list[str] | None, typer.Option(help="A criterion to learn; repeat it for several.")
    ] = None,
    opposite: Opposites = None,
    head: Annotated[HeadName, typer.Option(help="The number is the count of levels.")] = "ridge",
    backbone: Annotated[
        str | None, typer.Option(help="siglip, inception, or the name or folder of a DINOv2 model.")
    ] = None,
    tables: Annotated[
        bool, typer.Option("--tables", help="Also compare every head, in five tables.")
    ] = False,
    column: options.Columns = None,
) -> None:
    """Train a scorer of your own from rated photos; with --opposite, from words and any votes."""
    if opposite:
        if scores or tables or head != "ridge":
            raise InputError(
                "A criterion in words learns from --votes. Leave out --scores, --head and --tables."
            )
        _rate_words(photos, output, _with_opposites(criterion, opposite), votes, backbone, column)
        return
    if (scores is None) == (votes is None):
        raise InputError("Training needs one table of ratings. Give either --scores or --votes.")

    from streetphys_core.perception.scorer import check_destination, save_scorer
    from streetphys_core.perception.training import rated_set, scores_from_votes, train_scorer
    from streetphys_core.readers.votes import read_scores, read_votes
    from streetphys_core.vision.hub import DEFAULT_BACKBONE
    from streetphys_core.writers import write_table

    check_destination(output)
    columns = pairs(column, "--column")
    if scores:
        ratings = read_scores(scores, criteria=criterion or (), columns=columns)
    elif votes:
        ratings = scores_from_votes(read_votes(votes, columns=columns))
        if unknown := [name for name in criterion or () if name not in ratings]:
            raise InputError(f"{votes.name} has no votes on {unknown[0]}. Choose among {', '.join(ratings)}.")
        ratings = ratings[criterion] if criterion else ratings
    rated = rated_set(photos, ratings, backbone=backbone or DEFAULT_BACKBONE, progress=_progress)
    if rated.left_out:
        note(f"Left out {len(rated.left_out):,} of the rated images. {' '.join(rated.left_out[:10])}")
    training = train_scorer(rated, head=head, compare=tables, progress=_progress)
    with together():
        save_scorer(training.scorer, output)
        for name, table in training.tables.items() if tables else ():
            keep_inputs(output / f"{name}.csv", scores, votes)
            write_table(table, output / f"{name}.csv")
    card = training.scorer.card
    note(f"{card.label}. Spearman with {card.held_out}:")
    for name, value in card.spearman.items():
        note(f"  {name}: {'the ratings do not vary' if value is None else f'{value:.2f}'}")


def _rate_words(
    photos: Path,
    output: Path,
    words: dict[str, str],
    votes: Path | None,
    backbone: str | None,
    column: list[str] | None,
) -> None:
    from streetphys_core.perception.scorer import check_destination, save_scorer
    from streetphys_core.perception.words import rate_words
    from streetphys_core.readers.votes import read_votes
    from streetphys_core.writers import write_table

    check_destination(output)
    keep_inputs(offered := output / "next_pairs.csv", votes)
    cast = read_votes(votes, columns=pairs(column, "--column")) if votes else None
    rated = rate_words(photos, words, cast, backbone=backbone, progress=_progress)
    with together():
        save_scorer(rated.scorer, output)
        write_table(rated.next_pairs, offered)
    if rated.left_out:
        note(
            f"Left out the votes on {len(rated.left_out):,} of the images, which are missing or "
            f"cannot be read, such as {rated.left_out[0]}."
        )
    for name, agreement in rated.scorer.card.agreement.items():
        note(f"On {name}, the words alone agree with {agreement}.")
    note(f"{rated.scorer.card.label}. The pairs to vote on next are in {offered}.")


def city(
    points: Annotated[Path, typer.Argument(help="A table or layer of places with perception scores.")],
    streets: Streets,
    output: options.Output,
    within: Annotated[float, typer.Option(help="The most metres from a point to its street.")] = 30,
    scale: Annotated[
        str | None, typer.Option(help="The scores' range, such as 1-5, or percentiles [default: judged].")
    ] = None,
    pois: Annotated[Path | None, typer.Option(help="Points of interest: a table, layer or extract.")] = None,
    districts: Annotated[Path | None, typer.Option(help="A layer of polygons, or an extract.")] = None,
    prices: Annotated[Path | None, typer.Option(help="Prices for each district or each sale.")] = None,
    tables: Annotated[Path | None, typer.Option(help="A folder for the drivers and the districts.")] = None,
    datum: Annotated[
        list[str] | None,
        typer.Option(metavar="[FILE=]DATUM", help="gcj02 or bd09: of the points, or as in pois=gcj02."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FILE.]OURS=THEIRS", help="As in safe=Q1 for the points, or pois.category=KIND."
        ),
    ] = None,
    category: Annotated[
        list[str] | None, typer.Option(metavar="CODE=NAME", help="Names a category of points of interest.")
    ] = None,
    unit: Annotated[Literal["percent", "fraction"] | None, typer.Option(help="That of the shares.")] = None,
    decimal: options.Decimal = None,
) -> None:
    """Each street's perception scores, with intervals; with --tables, also drivers and districts."""
    files = {"points": points, "streets": streets, "pois": pois, "districts": districts, "prices": prices}
    keep_inputs(output, *files.values())
    if tables is None and (pois or districts or prices):
        raise InputError("The analyses have nowhere to go. Name a folder for them with --tables DIR.")
    if prices and not districts:
        raise InputError(f"The prices in {prices.name} are compared by district. Add --districts FILE.")
    datums = pairs([text if "=" in text else f"points={text}" for text in datum or []], "--datum")
    columns = pairs(column, "--column")

    from streetphys_core.city.build import analyse_city, analyse_streets, read_city
    from streetphys_core.city.districts import LEAST_POINTS
    from streetphys_core.readers.osm import is_extract
    from streetphys_core.writers import write_tables

    for name, path in files.items():
        if datums and path and name not in datums and not is_extract(path):
            note(f"{path.name} is read as WGS 84. If it is shifted too, add --datum {name}=DATUM.")
    place = read_city(
        points,
        streets,
        pois=pois,
        districts=districts,
        prices=prices,
        scale=scale,
        unit=unit,
        datums=datums,
        columns=columns,
        decimal=decimal,
        categories=pairs(category, "--category"),
    )
    result = (analyse_city if tables else analyse_streets)(place, within_m=within)
    scored = result.scored
    if scored.left_over == len(place.points):
        raise InputError(
            f"No point of {points.name} lies within {within:g} m of a street of {streets.name}. "
            "Check that both cover the same city, and their --datum."
        )
    saved = {output: scored.streets}
    if tables:
        for name, table in result.tables.items():
            saved[tables / f"{name}.csv"] = table
        if len({path.resolve() for path in saved}) <= len(result.tables):
            raise InputError(f"{output.name} is also the name of a table. Choose another name after -o.")
        for path in saved:
            keep_inputs(path, *files.values())
    write_tables(saved)
    note(
        f"Points joined: {len(place.points) - scored.left_over:,}, to {(scored.streets['n'] > 0).sum():,} of "
        f"{len(place.streets):,} streets. Left over, more than {within:g} m from any: {scored.left_over:,}."
    )
    note(place.points.attrs["rescaling"])
    if unused := place.points.attrs.get("unused"):
        note(f'To map one of those, add --column "NAME={unused[0]}".')
    note(f"{place.label.rstrip('.')}.")
    if place.prices is not None:
        note(f"Prices come from the column “{place.price_column}”.")
    for line in result.notes:
        note(line)
    ranked = result.tables.get("districts")
    if ranked is not None and (thin := (ranked["n"] < LEAST_POINTS).sum()):
        note(
            f"Districts with under {LEAST_POINTS} points, whose scores are left blank: {thin:,} of "
            f"{len(ranked):,}. Add points, or use larger districts."
        )


def city_points(
    streets: Streets,
    output: options.Output,
    spacing: Annotated[float, typer.Option(help="Metres between places along a street.")] = 100,
    datum: options.Datum = "wgs84",
) -> None:
    """Where to take photos: places along every street, each with four headings."""
    keep_inputs(output, streets)
    from streetphys_core.city.estimate import TURNS_DEG, sample_points
    from streetphys_core.readers.city_layers import read_streets
    from streetphys_core.writers import write_table

    lines = read_streets(streets, datum=datum)
    views = sample_points(lines, spacing_m=spacing)
    write_table(views.join(lines["name"], on="street"), output)
    note(f"Places: {len(views) // len(TURNS_DEG):,}, in WGS 84, with {len(views):,} headings in all.")


def _progress(stage: str, done: int, total: int) -> None:
    if done == total or done % max(total // 5, 1) == 0:
        note(f"{stage}: {done:,} of {total:,}")
