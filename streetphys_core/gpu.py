"""Choosing where the networks run."""

import logging
from functools import cache

import torch

_NEEDED_GB = 2
"""The image networks take half a gigabyte, and the photos that are under way about one more."""


def best_device() -> str:
    """The graphics card if it can do a network's arithmetic, or else the CPU."""
    return "cuda" if torch.cuda.is_available() and not card_notice() else "cpu"


@cache
def card_notice() -> str:
    """Why the CPU is used although PyTorch sees a card; otherwise empty. It is also logged, once.

    PyTorch calls a card available even if its build has no code for it, or another program has filled it.
    """
    if not torch.cuda.is_available():
        return ""
    try:
        square = torch.ones(1, 1, 8, 8, device="cuda")
        torch.conv2d(square @ square, square).item()  # A fault may show only when the result is fetched.
        if (free_gb := torch.cuda.mem_get_info()[0] / 2**30) >= _NEEDED_GB:
            return ""
        cause = f"it has {free_gb:.1f} GB free, and {_NEEDED_GB} are needed"
    except Exception as error:  # A fault at start-up comes as an error that is no narrower.
        cause = str(error).strip().partition("\n")[0]
    notice = (
        f"PyTorch cannot use this machine's graphics card ({cause}), so the CPU is used. Closing other "
        "programs that use it may help, or a newer driver, or a build of PyTorch that suits the card."
    )
    logging.getLogger(__name__).warning(notice)
    return notice
