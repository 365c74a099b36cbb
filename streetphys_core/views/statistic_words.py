"""Coefficients, their intervals and p-values, as figures and tables write them."""

import numpy as np


def p_words(p: float) -> str:
    if np.isnan(p):
        return "not tested"
    return f"p = {p:.3f}" if p >= 0.001 else "p under 0.001"


def signed(value: float) -> str:
    return f"{round(value, 2) + 0.0:+.2f}".replace("-", "−") if np.isfinite(value) else "–"


def interval_words(low: float, high: float) -> str:
    return f"{signed(low)} to {signed(high)}" if np.isfinite(low) else "no interval"
