"""A requirements document of any kind, as text."""

import logging
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path

from msgspec import Struct

from ralph_supervisor.bootstrap.importing.word import word_lines
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import MAX_TEXT_BYTES, read_text
from ralph_supervisor.text import BOM, one_line, plain

_MAX_FILE_BYTES = 50_000_000  # pictures included
_MAX_PAGES = 2000
_OTHER_FORMATS = (".doc", ".odt", ".pages", ".rtf", ".pptx", ".xlsx")


class Document(Struct, frozen=True):
    path: Path
    original: bytes
    text: str  # with \n line ends
    converted: bool = False  # the original is not text


def read_document(path: Path) -> Document:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise RalphError(f"{path}: Ralph cannot read {suffix}. Save it as docx, PDF or text.")
    if converter := {".docx": word_lines, ".pdf": _pdf_pages}.get(suffix):
        original = _read_bytes(path)
        text = _convert(path, original, converter)
    else:
        text = read_text(path)
        original = text.encode()
    text = plain("\n".join(text.removeprefix(BOM).splitlines()))
    if not text.strip():
        advice = "If it is a scan, run OCR on it." if converter else "Describe the work in it."
        raise RalphError(f"{path}: holds no text. {advice}")
    return Document(path, original, f"{text}\n", converted=bool(converter))


def _read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(_MAX_FILE_BYTES + 1)
    if len(data) > _MAX_FILE_BYTES:
        raise RalphError(f"{path}: is over the limit of 50 MB. Save it as text.")
    return data


def _convert(path: Path, data: bytes, converter: Callable[[BytesIO], Iterator[str]]) -> str:
    parts, size = [], 0
    try:
        for part in converter(BytesIO(data)):
            parts.append(part)
            size += len(part.encode(errors="replace"))
            if size > MAX_TEXT_BYTES:
                raise RalphError("is over the limit of 10 MB of text. Split it up.")
    except RalphError as error:
        raise RalphError(f"{path}: {error}") from None
    except Exception as error:  # A damaged file can make a parser raise anything.
        why = one_line(str(error), 80) or type(error).__name__
        advice = "Save it again, without a password, or as text."
        raise RalphError(f"{path}: cannot be read as {path.suffix} ({why}). {advice}") from error
    return "\n".join(parts)


def _pdf_pages(file: BytesIO) -> Iterator[str]:
    try:
        from pypdf import PdfReader
    except ImportError:
        raise RalphError("reading PDF needs pypdf. Install ralph-supervisor[documents].") from None
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It reports each flaw that it mends.
    pages = PdfReader(file).pages
    if len(pages) > _MAX_PAGES:
        raise RalphError(f"is over the limit of {_MAX_PAGES:,} pages. Split it up.")
    for number, page in enumerate(pages, 1):
        content = page.get_contents()
        if content is not None and len(content.get_data()) > MAX_TEXT_BYTES:
            raise RalphError(f"page {number} unpacks past the limit of 10 MB. Save it as text.")
        yield page.extract_text()
