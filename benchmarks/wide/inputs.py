"""Seeded text and files."""

import io

from pypdf import PdfReader, PdfWriter

from benchmarks.recall import words
from tests.attachments.test_reading import pdf_of
from tests.loopback import Reply

END = "Finis."  # the last word of each answer
MB = 1 << 20


def prose(dice, characters):
    return words(dice, max(characters // 7, 1))


def markdown(dice, characters):
    """Paragraphs, lists, code, tables and Chinese, as a long answer has them."""

    def some(template, most):
        lines = range(dice.randint(2, most))
        return "".join(template.format(*words(dice, 3).split()) for _ in lines)

    blocks = [
        lambda: (
            f"## {words(dice, 3)}\n\n{words(dice, 40)} **{words(dice, 2)}** {words(dice, 20)}\n"
        ),
        lambda: some("- `{}()` calls {}, then *{}*.\n", 8),
        lambda: "```go\n" + some("if err := {}({}); err != nil {{ return {} }}\n", 30) + "```\n",
        lambda: "| Step | Owner | Risk |\n|-|-|-|\n" + some("| {} | {} | {} |\n", 10),
        lambda: "".join(chr(dice.randrange(0x4E00, 0x5E00)) for _ in range(60)) + "。\n",
    ]
    text = ""
    while len(text) < characters:
        text += dice.choice(blocks)() + "\n"
    return text


def long_answer(dice, kilobytes, pace=0.001):
    return Reply(f"{markdown(dice, kilobytes * 1000)}{END}", chunk=32, pace=pace)


def log_file(dice, size):
    lines = [f"12:00:{n % 60:02} INFO {words(dice, 10)}\n".encode() for n in range(1000)]
    return b"".join(dice.choices(lines, k=size // 80))[:size]


def image(dice, size):
    """Only its signature is read."""
    return b"\x89PNG" + dice.randbytes(size - 4)


def pdf(dice, size):
    """Four pages of text a megabyte. The rest is an embedded file, as pictures would be."""
    pages = [prose(dice, 2000) for _ in range(4 * size // MB)]
    writer = PdfWriter(PdfReader(io.BytesIO(pdf_of(pages))))
    writer.add_attachment("pictures", dice.randbytes(size * 98 // 100))
    writer.write(file := io.BytesIO())
    return file.getvalue()
