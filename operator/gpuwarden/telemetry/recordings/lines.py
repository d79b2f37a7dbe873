"""Opens a log however it was saved, and splits its lines into cells."""

import csv
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from gpuwarden.errors import InputError
from gpuwarden.telemetry.recordings import bounds

Lines = Iterator[tuple[int, str]]
DELIMITERS = (";", "\t", "|", ",")
_CHUNK = 2**20
_GZIP = b"\x1f\x8b"
# Rows that were decoded wrongly lose their line ends, and would pass for one torn last line.
_GARBLED = re.compile(r"[^\0-\x7f]{300}[^\r\n]*")
# A log that was emptied while its writer had it open begins with zeros. UTF-16's own stay.
_LEADING_ZEROS = re.compile(rb"\A(?!\0[^\0]\0)\0+")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# dcgmi names an entity in two words, which would shift every column.
_ENTITY = re.compile(r"^\s*(GPU|GPU-I|GPU-CI)\s+(\d+)\b")


def read_text(path: Path) -> str:
    data = _read_bytes(path)
    text = data.decode(json.detect_encoding(data), "replace")
    # A crash leaves zeros, and joined files have byte-order marks inside.
    return text.replace("\0", "").replace("\ufeff", "").replace("\xa0", " ")


def read_lines(text: str) -> Lines:
    """Yield the number and text of each line that holds anything."""
    for number, match in enumerate(_LINE.finditer(text), 1):
        _check_size(0, number)
        if len(line := match[0]) > bounds.LONGEST_LINE:
            raise InputError(f"line {number}: {_too_long()}")
        if _GARBLED.fullmatch(line):
            raise InputError(
                f"line {number}: is not text in the encoding that the file begins with. "
                "Save each part of the file as UTF-8"
            )
        line = line.strip("\x1a")
        if line.strip(' \t\r\n,;|"'):
            yield number, line


def split(line: str, delimiter: str | None) -> list[str]:
    """`None` splits on blanks, as in dmon's columns."""
    if delimiter is None:
        return _ENTITY.sub(r"\1:\2", line.lstrip("# \t")).split()
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    (cells,) = csv.reader([line.strip("\r\n")], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _read_bytes(path: Path) -> bytes:
    """The limits are checked on the way, since a pipe or a small archive need never end."""
    chunks, size, lines = [], 0, 0
    try:
        _check_size(path.stat().st_size, 0)
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
            while chunk := source.read(_CHUNK):
                ends = chunk.count(b"\n") or chunk.count(b"\r")
                filled = len(chunk.strip(b"\0"))
                if not ends and filled > _CHUNK // 2:
                    raise InputError(f"line {lines + 1}: {_too_long()}")
                _check_size(size := size + len(chunk), lines := lines + ends)
                if filled:
                    chunks.append(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(
            "is a gzip file that is damaged or cut short. Unpack what is left of it with zcat"
        ) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    return _LEADING_ZEROS.sub(b"", b"".join(chunks), count=1)


def _check_size(size: int, lines: int) -> None:
    if size > bounds.MOST_BYTES:
        raise InputError(f"is over {bounds.MOST_BYTES / 2**30:g} GiB. {bounds.SPLIT_IT}")
    if lines > bounds.MOST_LINES:
        raise InputError(f"has over {bounds.MOST_LINES:,} lines. {bounds.SPLIT_IT}")


def _too_long() -> str:
    return f"has over {bounds.LONGEST_LINE:,} characters. Write each sample on a line of its own"
