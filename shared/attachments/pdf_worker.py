"""A program: a PDF on standard input, the text of its first and last pages on standard output."""

import io
import sys
from contextlib import suppress

LOCKED = 3  # exit code
MEMORY_LIMIT = 512 << 20


def extract(data: bytes, enough: int) -> str:
    """At least `enough` characters from each end, if there are so many. The rest is not parsed."""
    from pypdf import PdfReader

    pages = PdfReader(io.BytesIO(data)).pages
    texts: dict[int, str] = {}
    for numbers in (range(len(pages)), reversed(range(len(pages)))):
        length = 0
        for number in numbers:
            if number not in texts:
                texts[number] = pages[number].extract_text().strip()
            length += len(texts[number])
            if length >= enough:
                break
    text = "\n\n".join(texts[number] for number in sorted(texts) if texts[number])
    return text if len(text) <= 4 * enough else text[: 2 * enough] + text[-2 * enough :]


def main() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS refuses
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    from pypdf.errors import FileNotDecryptedError

    try:
        text = extract(sys.stdin.buffer.read(), int(sys.argv[1]))
    except FileNotDecryptedError:
        sys.exit(LOCKED)
    sys.stdout.buffer.write(text.encode(errors="replace"))


if __name__ == "__main__":
    main()
