import numpy as np
import pandas as pd
import pytest

from streetphys_core.analysis.timeline import LEAD_S, Noise, Rest, Timeline


@pytest.mark.parametrize(("lengths", "longest_s"), [([90], 1), ([2500, 40, 4000, 1300], 120)])
def test_the_search_over_timings_is_least_squares_at_each_despite_gaps_and_frames(lengths, longest_s):
    rng = np.random.default_rng(0)
    line = Timeline.of([pd.DataFrame({"t": np.arange(n), "walker": "A"}) for n in lengths], longest_s)
    dose, cause, target = rng.normal(size=(3, len(line)))
    target = line.laid_out(np.where(rng.random(len(line.rows)) < 0.1, np.nan, target[line.rows]))
    noise = Noise.of(line, target, np.isfinite(target))
    rest = Rest.of(noise, noise.weighted(noise.residual), noise.weighted(cause[None]))
    profile = rest.profile(dose)
    for timing in [(0, 0), (7, longest_s // 2), (19, longest_s)]:
        lagged = np.convolve(dose, line.shapes.kernel(timing))[LEAD_S : LEAD_S + len(line)]
        assert line.followed(dose, line.shapes.kernel(timing))[line.rows] == pytest.approx(
            lagged[line.rows], abs=1e-5
        )
        response = rest.apart(noise.weighted(noise.filtered(lagged)))
        assert profile.energy[timing] == pytest.approx(response @ response, rel=1e-4)
        assert profile.products[timing] == pytest.approx(response @ rest.left, abs=1e-3)
