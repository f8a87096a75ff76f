"""Word and PDF files."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import pypdf
import pytest
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from tests.bootstrap.helpers import imported, marks, refused, tasks

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def saved(save):
    save(file := BytesIO())
    return file.getvalue()


def raw_docx(body):
    with ZipFile(file := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f'<document xmlns="{WORD}">{body}</document>')
    return file.getvalue()


def pdf(*pages, password=None):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = pypdf.PdfWriter()
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for lines in pages:
        page, stream = writer.add_blank_page(600, 800), StreamObject()
        shown = " ".join(f"({line}) Tj 0 -20 Td" for line in lines)
        stream.set_data(f"BT /F 12 Tf 50 750 Td {shown} ET".encode())
        page.update(names(Resources=names(Font=names(F=font))))
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    return saved(writer.write)


def test_headings_lists_and_tables_of_a_word_file_are_all_read(tmp_path):
    document = docx.Document()
    document.add_heading("US-001: 杯子换算", 2)
    document.add_paragraph("Acceptance Criteria:")
    document.add_paragraph("50 cups are 12000 ml", "List Bullet")
    document.add_heading("Backlog", 1)
    rows = [("ID", "Story", "Acceptance criteria"), ("US-002", "Oven | stove", "Hot\nCold")]
    for row, texts in zip(document.add_table(2, 3).rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    document.add_paragraph("☒ Buy scales", "List Bullet")
    original = saved(document.save)
    plan = imported(tmp_path, "Brief.DOCX", original)
    assert marks(plan) == [
        *(("US-001 杯子换算", "open"), ("US-002 Oven | stove", "open"), ("Buy scales", "done"))
    ]
    assert [task.criteria for task in tasks(plan)][:2] == [
        ("50 cups are 12000 ml",),
        ("Hot", "Cold"),
    ]
    assert (plan.parent / "specs/Brief.DOCX").read_bytes() == original
    assert "## US-001: 杯子换算" in (plan.parent / "specs/Brief.md").read_text()


def test_checkbox_controls_and_tracked_changes_read_as_word_shows_them(tmp_path):
    box = "<sdt><sdtContent><r><t>☐</t></r></sdtContent></sdt>"
    words = "<r><t> Add </t></r><del><r><t>old</t></r></del><ins><r><t>new</t></r></ins>"
    assert marks(imported(tmp_path, "a.docx", raw_docx(f"<p>{box}{words}</p>"))) == [
        ("Add new", "open")
    ]


def test_stories_are_read_from_every_page_of_a_pdf(tmp_path):
    pages = (["US-001: Cups", "Acceptance criteria:", "- exact"], ["US-002: Oven", "[x] hot"])
    plan = imported(tmp_path, "brief.pdf", pdf(*pages))
    assert marks(plan) == [("US-001 Cups", "open"), ("US-002 Oven", "done")]
    assert tasks(plan)[0].criteria == ("exact",)


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("a.docx", lambda: b"not a zip", "cannot be read as .docx"),
        ("a.docx", lambda: raw_docx("<p>"), "cannot be read as .docx"),
        ("a.docx", lambda: raw_docx(" " * 50_000_001), "50 MB"),
        ("a.docx", lambda: raw_docx(f"<p><t>{'x' * 10_000_001}</t></p>"), "10 MB"),
        ("a.pdf", lambda: pdf(["text"])[:200], "cannot be read as .pdf"),
        ("a.pdf", lambda: pdf([]), "OCR"),
        ("a.pdf", lambda: pdf(["x" * 10_000_001]), "page 1"),
        ("a.pdf", lambda: pdf(["text"], password="sesame"), "password"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(tmp_path, name, make, words):
    assert words in refused(tmp_path, name, make())
