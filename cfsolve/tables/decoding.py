"""A file's bytes as lines of text."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain
from typing import IO

_BLOCK = 2**16
# Among all encodings, a few accents in a short file would be taken for some other script.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def text_lines(file: IO[bytes]) -> Iterator[str]:
    """The lines, each with its own ending."""
    unended = ""
    for text in _texts(file):
        *lines, unended = io.StringIO(unended + text, newline="").readlines() or [""]
        yield from lines
    if unended:
        yield unended


def _texts(file: IO[bytes]) -> Iterator[str]:
    """ASCII says nothing about the encoding, so chardet is shown the first block with more."""
    blocks = iter(lambda: file.read(_BLOCK) + file.readline(), b"")
    for block in blocks:
        if block.isascii() and b"\0" not in block:
            yield block.decode()
            continue
        import chardet

        found = chardet.detect(block, include_encodings=_ENCODINGS, max_bytes=len(block))
        yield from codecs.iterdecode(chain([block], blocks), found["encoding"] or "utf-8")
