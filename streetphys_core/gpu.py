"""Choosing where the networks run."""

import logging
from functools import cache

import torch


@cache
def best_device() -> str:
    """The graphics card if it can do a network's arithmetic, or else the CPU.

    PyTorch calls a card available even if its build has no code for it, or another program has filled it.
    """
    if not torch.cuda.is_available():
        return "cpu"
    try:
        square = torch.ones(1, 1, 8, 8, device="cuda")
        torch.conv2d(square @ square, square).item()  # A fault may show only when the result is fetched.
    except Exception as error:  # A fault at start-up comes as an error that is no narrower.
        logging.getLogger(__name__).warning(
            "PyTorch cannot use this machine's graphics card (%s), so the CPU is used. "
            "A newer driver, or a build of PyTorch that suits the card, may mend it.",
            str(error).strip().partition("\n")[0],
        )
        return "cpu"
    return "cuda"
