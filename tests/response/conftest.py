import numpy as np
import pandas as pd
import pytest

from streetphys_core.response.model import load_model


@pytest.fixture(scope="session")
def shipped():
    return load_model()


@pytest.fixture
def street(shipped):
    """765 s of a street that changes every 45 s."""
    rng = np.random.default_rng(0)
    ranges = shipped.card.inputs
    return pd.DataFrame({name: rng.uniform(i.low, i.high, 17).repeat(45) for name, i in ranges.items()})
