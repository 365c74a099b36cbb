"""The report as one HTML file."""

import base64
import hashlib
import io
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2
import pandas as pd
from PIL import Image

from streetphys_core.atomic import saving
from streetphys_core.errors import InputError
from streetphys_core.places.accuracy import WORKS_DOUBT
from streetphys_core.quantities import quantity
from streetphys_core.readers.osm import CREDIT
from streetphys_core.resources import ASSETS
from streetphys_core.response.model import ResponseModel, load_model
from streetphys_core.scenarios.costs import CATALOGUE
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue
from streetphys_core.scenarios.options import PER
from streetphys_core.street import Street
from streetphys_core.views import headline, models, palette, panels, plans, words
from streetphys_core.views.report import findings, trust
from streetphys_core.views.report.dossier import Dossier
from streetphys_core.views.report.pictures import Pictures

_FOLDER = ASSETS / "report"
_PHOTO_PX = 320


def write_report(
    street: Street | pd.DataFrame,
    path: Path | str,
    *,
    scenarios: Mapping[str, Scenario] | Iterable[tuple[str, Scenario]] = (),
    model: ResponseModel | None = None,
    catalogue: Catalogue = DEFAULT_CATALOGUE,
    name: str | None = None,
    target: str | None = None,
) -> None:
    """Write one HTML file with a street's maps and risk zones, and each named scenario's effect and cost.

    Scenarios are judged on `target`, any outcome. The defaults are the shipped model and its first target.
    """
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"{Path(path).name} should end in .html. For a PDF, print the report from a browser."
        )
    named = scenarios.items() if isinstance(scenarios, Mapping) else scenarios
    dossier = Dossier(
        street, model or load_model(), name=name, target=target, scenarios=named, catalogue=catalogue
    )
    with saving(Path(path)) as scratch:
        scratch.write_bytes(report_html(dossier))


def report_html(dossier: Dossier) -> bytes:
    return rendered(
        "report.html",
        dossier=dossier,
        card=dossier.model.card,
        caveats={name: target.caveat for name, target in dossier.model.card.targets.items()},
        target=dossier.targets[0],
        pictures=Pictures(dossier),
    )


def rendered(template: str, **parts: object) -> bytes:
    """A page that needs no other file. Its content policy forbids any request, and any script but its own."""
    script = (_FOLDER / "downloads.js").read_text(encoding="utf-8")
    today = datetime.now(UTC).astimezone()
    html = (
        _templates()
        .get_template(template)
        .render(
            **parts,
            date=f"{today.day} {today:%B %Y}",
            script=script,
            script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        )
    )
    return html.encode()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        base64=_base64,
        counted=findings.counted,
        duration=findings.duration,
        cost=plans.format_cost,
        money=plans.format_money,
        price=plans.format_price,
        thumbnail=_thumbnail,
        quantity=quantity,
        unbroken=_unbroken,
        titled=palette.title,
    )
    environment.globals.update(
        card_tables=models,
        findings=findings,
        headline=headline,
        headline_css=(ASSETS / "ui" / "headline.css").read_text(encoding="utf-8"),
        panels=panels,
        trust=trust,
        plans=plans,
        tables=findings,
        words=words,
        CATALOGUE=CATALOGUE,
        CREDIT=CREDIT,
        PER=PER,
        WORKS_DOUBT=WORKS_DOUBT,
        logo=(ASSETS / "logo.svg").read_bytes(),
        version=version("streetphys"),
    )
    return environment


def _unbroken(words: str) -> str:
    """No line ends between a number and its unit."""
    return re.sub(r"(?<=\d) (?=(?:m|ms|s|min|dB)\b)", "\N{NO-BREAK SPACE}", words)


def _thumbnail(jpeg: bytes) -> bytes:
    with Image.open(io.BytesIO(jpeg)) as photo:
        photo.thumbnail((_PHOTO_PX, _PHOTO_PX))
        photo.save(small := io.BytesIO(), "JPEG")
    return small.getvalue()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
