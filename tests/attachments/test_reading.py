import asyncio
import base64
import io

import psutil
import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from shared.attachments import pdf
from shared.attachments.reading import Reading, read_attachment
from shared.records import Attachment
from shared.text.cut import GAP


async def read(name, data, media_type="", language="en"):
    async def download():
        return data

    return await read_attachment(Attachment(name, "", len(data), media_type), download, language)


def pdf_of(pages, password=""):
    def entry(key, value):
        return DictionaryObject({NameObject(key): value})

    writer = PdfWriter()
    for text in pages:
        page = writer.add_blank_page(600, 800)
        font = entry("/BaseFont", NameObject("/Helvetica"))
        page[NameObject("/Resources")] = entry("/Font", entry("/F1", font))
        content = DecodedStreamObject()
        content.set_data(f"BT /F1 12 Tf ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "media_type"),
    [
        ("message.txt", ""),
        ("Makefile", "application/octet-stream"),
        ("app.ts", "video/mp2t"),
        ("go.mod", "audio/x-mod"),
        ("logo.svg", "image/svg+xml"),
    ],
)
async def test_text_with_a_bom_and_crlf(name, media_type):
    assert await read(name, "\ufeff一\r\ntwo".encode(), media_type) == Reading("一\ntwo")


async def test_long_text_is_cut_and_both_are_told():
    reading = await read("app.log", b"first" + b"." * 100_000 + b"last", language="zh")
    assert len(reading.text) == 24_000
    assert reading.text.startswith("first") and reading.text.endswith("last")
    assert GAP in reading.text
    assert "`app.log` 太长" in reading.remark
    assert (await read("app.log", b"." * 24_000)).remark == ""


async def test_an_image_has_its_real_type():
    data = b"\xff\xd8\xff\xe0 picture"
    reading = await read("SHOT.PNG", data, "image/png")
    assert reading == Reading(image="data:image/jpeg;base64," + base64.b64encode(data).decode())


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", "日志".encode("gbk"), "not UTF-8"),
        ("a.txt", "log".encode("utf-16"), "not UTF-8"),
        ("a.txt", "log".encode("utf-16-le"), "not UTF-8"),
        ("a`\nb.txt", b" \n", "empty"),
        ("a.png", b"<html>", "damaged"),
        ("a.pdf", b"%PDF-1.7 and no more", "damaged"),
        ("a.pdf", pdf_of([""]), "scan"),
        ("a.pdf", pdf_of(["x"], password="open"), "password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_unreadable_file_gets_one_line(name, data, cause):
    reading = await read(name, data)
    assert cause in reading.remark and cause in reading.text
    assert "\n" not in reading.remark and reading.remark.count("`") == 2
    assert not reading.image


@pytest.mark.parametrize(
    ("attachment", "cause"),
    [
        (Attachment("a.log", "", 11 << 20), "10 MB"),
        (Attachment("a.png", "", 11 << 20), "10 MB"),
        (Attachment("a.pdf", "", 26 << 20), "25 MB"),
        (Attachment("voice-message", "", 9, "audio/ogg"), "Send text"),
        (Attachment("demo.MOV", "", 9), "Send text"),
        (Attachment("logs.tar.gz", "", 9), "Send text"),
        (Attachment("a.txt", "", 9), "could not be downloaded"),
    ],
)
async def test_what_is_refused_is_not_downloaded(attachment, cause):
    async def download():
        raise OSError

    assert cause in (await read_attachment(attachment, download, "en")).remark


async def test_a_pdf_is_read_and_a_long_one_cut():
    assert await read("a.pdf", pdf_of(["one", "two"])) == Reading("one\n\ntwo")
    reading = await read("a.pdf", pdf_of([f"page {n} {'x' * 2000} end {n}" for n in range(60)]))
    assert reading.text.startswith("page 0 ") and reading.text.endswith("end 59")
    assert GAP in reading.text and "start and end" in reading.remark


def workers():
    return [c for c in psutil.Process().children() if "pdf_worker" in " ".join(c.cmdline())]


async def test_a_slow_pdf_is_given_up(monkeypatch):
    monkeypatch.setattr(pdf, "SECONDS", 0.001)
    assert "too complex" in (await read("a.pdf", pdf_of(["one"]))).remark
    assert not workers()


async def test_cancelling_ends_the_parser():
    task = asyncio.create_task(read("a.pdf", pdf_of(["one"])))
    while not workers() and not task.done():
        await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not workers()
