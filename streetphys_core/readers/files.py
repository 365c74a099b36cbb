"""Opening a user's file within our limits: plain or gzipped bytes, text, zip archives and XML."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

import chardet
from lxml import etree

from streetphys_core.errors import InputError, StreetPhysError, true_cause, true_causes

MB = 2**20
MAX_FILE_BYTES = 500 * MB
MAX_UNPACKED_BYTES = 500 * MB
MAX_MARKUP_BYTES = 200 * MB
"""XML and JSON take about ten times their size once parsed."""
MAX_NESTING = 256
"""libxml2's own limit, which we hold WKT to as well."""
MAX_MEMBERS = 10_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
MAX_PIXELS = 135_000_000
"""Room for a 16,384 by 8,192 panorama."""

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".lrv")

# What Windows and spreadsheets save in. With every codec allowed, one accent among numbers is a lottery.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949", "big5hkscs"]


class _Archive(zipfile.ZipFile):
    def read(self, name: str | zipfile.ZipInfo, pwd: bytes | None = None) -> bytes:
        """Left to itself, zipfile unpacks a gigabyte before it cuts a member to its stated size."""
        member = self.getinfo(name) if isinstance(name, str) else name
        with self.open(member) as file:
            return file.read(member.file_size)


def read_bytes(path: Path) -> bytes:
    """The content of a file, unpacked if it is gzipped."""
    content = read_head(path, -1, limit=MAX_FILE_BYTES)
    if content.startswith(b"\x1f\x8b"):
        with parsing(path, "gzip"), gzip.open(io.BytesIO(content)) as packed:
            size = 0
            while block := packed.read(MB):
                size += len(block)
                check_unpacked(path, size)
            content = gzip.decompress(content)
    if not content or content.isspace():
        raise InputError(f"{path.name} is empty. Export it again.")
    return content


def suffix_of(path: Path) -> str:
    """The suffix in lower case, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def safe_name(name: str) -> str:
    """An uploaded file's name, made fit to join to a folder."""
    return re.sub(r'[\0:*?"<>|]', "_", PureWindowsPath(name).name[-100:]).lstrip(".") or "upload"


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that systems and office programs leave among the user's."""
    return (name.startswith((".", "~$")) and name != ".") or name in ("__MACOSX", "@eaDir")


def format_of(path: Path, accepted: Sequence[str]) -> str:
    """The file's suffix, which must be one of those accepted."""
    suffix = suffix_of(path)
    if suffix == ".shp":
        raise InputError(
            f"{path.name} is one part of a shapefile. Zip it with its .shx, .dbf and .prj files."
        )
    if suffix not in accepted:
        if path.is_dir():
            check_file(path)
        raise InputError(f"{path.name} is not in a format that we read here. Use {', '.join(accepted)}.")
    return suffix


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a broken file into an InputError."""
    try:
        yield
    except StreetPhysError:
        raise
    except Exception as error:  # Parsers of damaged files raise every type there is.
        raise true_cause(error, path) or InputError(
            f"{path.name} is not a readable {kind} file: it is damaged, cut short or of another format. "
            "Export it again."
        ) from error


def check_limit(path: Path, amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"{path.name} is past the limit of {limit:,} {what}. Export only the part you need.")


def check_unpacked(path: Path, size: int) -> None:
    _check_size(path, size, MAX_UNPACKED_BYTES, "MB unpacked")


def check_pixels(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{name} has {width:,} by {height:,} pixels, past the limit of {MAX_PIXELS // 10**6} megapixels. "
            "Save a smaller copy."
        )


def check_file(path: Path) -> None:
    """Refuse a path that is missing, a folder or not ours to read, before a library blames its content."""
    with true_causes(path):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"{path.name} is a pipe or a device. Save its content as a file first.")
        path.open("rb").close()


def read_head(path: Path, count: int, *, limit: int) -> bytes:
    """The first `count` bytes (-1 for all) of a file that is neither empty nor larger than `limit`."""
    try:
        _check_size(path, path.stat().st_size, limit, "MB")
        with path.open("rb") as file:
            content = file.read(count)
    except (OSError, MemoryError) as error:
        raise true_cause(error, path) or InputError(
            f"{path.name} cannot be opened ({error}). Check the path."
        ) from error
    if not content:
        raise InputError(f"{path.name} is empty. Export it again.")
    return content


def to_text(path: Path, content: bytes) -> str:
    encoding = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None or "\0" in (text := content.decode(encoding, "replace")):
        raise InputError(f"{path.name} is not a text file that we can read. Save it again as UTF-8 text.")
    return text


def check_packing(path: Path, archive: zipfile.ZipFile) -> None:
    """zipfile cannot hold its other methods of compression to a size."""
    for member in archive.infolist():
        if member.flag_bits & 1:
            raise InputError(f"{path.name} needs a password. Unpack it first.")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path.name} is compressed by a method other than Deflate. Unpack it first.")


def open_zip(path: Path, content: bytes) -> zipfile.ZipFile:
    """An archive within the limits, whose members are held to their stated sizes."""
    with parsing(path, "zip"):
        archive = _Archive(io.BytesIO(content))
    check_packing(path, archive)
    check_limit(path, len(archive.infolist()), MAX_MEMBERS, "files in an archive")
    check_unpacked(path, sum(item.file_size for item in archive.infolist()))
    return archive


def members(archive: zipfile.ZipFile, suffix: str) -> list[str]:
    """The names that end in `suffix`, without the shadow files that macOS adds."""
    names = archive.namelist()
    return [name for name in names if name.lower().endswith(suffix) and not Path(name).name.startswith("._")]


def check_markup_size(path: Path, content: bytes) -> None:
    _check_size(path, len(content), MAX_MARKUP_BYTES, "MB of XML or JSON")


def parse_xml(path: Path, content: bytes, kind: str, root_tag: str) -> etree._Element:
    """The root element. Nothing is fetched or expanded."""
    check_markup_size(path, content)
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True, remove_blank_text=True
    )
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        cause = " ".join(error.msg.split())[:160]
        if "depth" in cause:
            cause = f"it is past the limit of {MAX_NESTING} levels of nesting"
        raise true_cause(error, path) or InputError(
            f"{path.name} is not a readable {kind} file ({cause}). Export it again."
        ) from error
    declared = root.getroottree().docinfo.internalDTD
    if declared is not None and declared.entities():
        raise InputError(
            f"{path.name} defines XML entities, which we do not expand. Export it as plain {kind}."
        )
    if local_name(root).lower() != root_tag.lower():
        raise InputError(
            f"{path.name} is not a {kind} file: it starts with <{local_name(root)[:40]}>. "
            "Give it the suffix of its real format."
        )
    return root


def local_name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]


def cut_short(path: Path, cause: str = "it ends before its content does") -> InputError:
    return InputError(f"{path.name} is cut short: {cause}. Copy or export it again.")


def head_text(content: bytes) -> str:
    """The ASCII in a file's first lines, whatever its encoding: enough to tell its layout."""
    return content[:4096].replace(b"\0", b"").decode("ascii", "ignore")


def _check_size(path: Path, size: int, limit: int, what: str) -> None:
    check_limit(path, -(-size // MB), limit // MB, what)
