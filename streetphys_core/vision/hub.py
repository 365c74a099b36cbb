"""The names of the published networks that we use, and their files on the Hugging Face hub."""

from pathlib import Path

from streetphys_core.errors import DownloadError, InputError, StreetPhysError, true_cause

DEFAULT_BACKBONE = "facebook/dinov2-small"
SIGLIP = "google/siglip-base-patch16-224"
INCEPTION = "timm/inception_v3.tv_in1k"

_REVISIONS = {
    DEFAULT_BACKBONE: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    SIGLIP: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}
"""The shipped heads were trained on exactly these weights."""


def model_file(source: str, name: str, *, remedy: str) -> Path:
    """One file of a model in a folder or on the hub. Once it is in the cache, no request is made.

    `remedy` says what to do on a machine that is offline.
    """
    if (folder := Path(source).expanduser()).is_dir():
        return folder / name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    revision = _REVISIONS.get(source)
    try:
        cached = try_to_load_from_cache(source, name, revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(source, name, revision=revision))
    except HFValidationError as error:
        raise InputError(f"{source} is neither a folder nor a model's name. Check the path.") from error
    except Exception as error:  # The hub's client passes on its HTTP library's errors beside its own.
        check = "the internet connection" if revision else "the name and the connection"
        raise download_failure(error, source, f"Check {check}, or {remedy}.") from error


def download_failure(error: Exception, source: str, advice: str) -> StreetPhysError:
    """With no connection, the hub's client says that a file was not found. No path is at fault."""
    cause = None if isinstance(error, FileNotFoundError) else true_cause(error)
    return cause or DownloadError(f"{source} could not be downloaded from the Hugging Face hub. {advice}")
