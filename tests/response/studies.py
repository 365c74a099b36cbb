import numpy as np
import pandas as pd


def small_study(walks=6, seconds=300, noise=0.3):
    """`mood` is about zero, and rises by 1 for 10 points of greenery, 10 s later. Sound does nothing."""
    rng = np.random.default_rng(1)
    study = []
    for _ in range(walks):
        greenery, spl = rng.uniform([0, 50], [0.5, 75], (seconds // 20, 2)).repeat(20, axis=0).T
        felt = pd.Series(greenery).shift(10).bfill()
        mood = rng.normal(0, 0.5) + 10 * (felt - 0.25) + rng.normal(0, noise, seconds)
        study.append(pd.DataFrame({"t": range(seconds), "greenery": greenery, "spl": spl, "mood": mood}))
    return study


def drifting_study(walks=6, seconds=300):
    """`mood` drifts slowly by itself, and follows the greenery of the second before."""
    rng = np.random.default_rng(2)
    study = []
    for _ in range(walks):
        greenery, spl = rng.uniform([0, 50], [0.5, 75], (seconds, 2)).T
        drift = np.sin(np.arange(seconds) / 30 + rng.uniform(0, 6))
        mood = 20 + drift + 4 * np.r_[0.25, greenery[:-1]]
        study.append(pd.DataFrame({"t": range(seconds), "greenery": greenery, "spl": spl, "mood": mood}))
    return study


TINY = {"mode": "forecast", "window_s": 8, "hidden": 12, "epochs": 6, "batch": 32, "learning_rate": 0.01}
