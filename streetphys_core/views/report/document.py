"""The report as one HTML file."""

from html import escape

import pandas as pd


def report_html(name: str, options: pd.DataFrame) -> bytes:
    return f'<!doctype html><meta charset="utf-8"><h1>{escape(name)}</h1>{options.to_html()}'.encode()
