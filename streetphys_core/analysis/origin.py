"""Where the values behind a result come from, so that a table stays labelled once it is downloaded."""

from collections.abc import Sequence

import pandas as pd

from streetphys_core.walk import Source, source_column


def source_of(walks: Sequence[pd.DataFrame], columns: Sequence[str]) -> str:
    """The sources of these columns in these walks, such as "measured and simulated"."""
    found: set[object] = set()
    for walk in walks:
        for column in (name for name in columns if name in walk):
            known = pd.notna(walk[column].to_numpy())
            if source_column(column) in walk:
                found.update(walk[source_column(column)].array[known].unique())
            elif known.any():
                found.add(None)
    words = {name if isinstance(name, str) else Source.MEASURED.value for name in found}
    return " and ".join(source.value for source in Source if source.value in words)
