"""One attachment, as text or an image for the prompt."""

import asyncio
import base64
import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from shared.attachments.pdf import Locked, pdf_text
from shared.phrases import Language, Phrase
from shared.records import Attachment
from shared.text.cut import cut_middle

log = logging.getLogger(__name__)

CHARACTER_LIMIT = 24_000
MEGABYTE_LIMITS = {"text": 10, "image": 10, "pdf": 25}
DOWNLOAD_SECONDS = 60.0

_IMAGE = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF....WEBP)", re.DOTALL
)
# The name comes first, since by media type go.mod is audio and app.ts a video.
_BY_NAME = {
    "pdf": r"pdf",
    "image": r"png|jpe?g|gif|webp",
    "text": r"mod|m?ts|svg|m3u8?",
    "": r"zip|gz|tgz|bz2|xz|zst|7z|rar|tar|jar|apk|ipa|dmg|exe|docx?|xlsx?|pptx?"
    r"|mp[34]|m4a|ogg|wav|flac|mov|mkv|avi|webm|heic|bmp|tiff?",
}
_BY_MEDIA_TYPE = {
    "pdf": r"application/pdf",
    "image": r"image/(png|jpeg|gif|webp)",
    "": r"audio/|video/|image/|application/(zip|gzip)",
}

CUT = Phrase(
    "{name} is long, so only its start and end were read ({limit:,} characters).",
    "{name} 太长，只读取了开头和结尾（共 {limit:,} 个字符）。",
)
UNSUPPORTED = Phrase(
    "{name} was not read. Send text, code, a PDF, or a PNG, JPEG, GIF or WebP image.",
    "无法读取 {name}。请发送文本、代码、PDF，或 PNG、JPEG、GIF、WebP 图片。",
)
TOO_LARGE = Phrase(
    "{name} was not read: it is larger than {limit} MB. Send the part that matters.",
    "{name} 超过 {limit} MB，未读取。请只发送相关部分。",
)
NOT_DOWNLOADED = Phrase(
    "{name} could not be downloaded. Attach it again.", "无法下载 {name}，请重新上传。"
)
NOT_UTF8 = Phrase(
    "{name} was not read: it is not UTF-8 text. Save it with the encoding UTF-8 and send it again.",
    "{name} 不是 UTF-8 文本，未读取。请以 UTF-8 编码另存后重新发送。",
)
EMPTY = Phrase("{name} is empty.", "{name} 是空文件。")
DAMAGED = Phrase(
    "{name} was not read: it is damaged or too complex. Export it again, or paste its text.",
    "{name} 已损坏或过于复杂，未读取。请重新导出，或直接粘贴文字。",
)
LOCKED = Phrase(
    "{name} was not read: it needs a password. Send a copy without one.",
    "{name} 需要密码，未读取。请发送不带密码的副本。",
)
SCANNED = Phrase(
    "{name} holds no text; it may be a scan. Send its pages as images.",
    "{name} 中没有文字，可能是扫描件。请以图片形式发送页面。",
)


@dataclass(frozen=True, slots=True)
class Reading:
    text: str = ""  # for the agent: the content, or why there is none
    image: str = ""  # a data URL
    remark: str = ""  # one line for the person


class _Unread(Exception):
    def __init__(self, reason: Phrase, limit: int = 0) -> None:
        self.reason, self.limit = reason, limit


async def read_attachment(
    attachment: Attachment, download: Callable[[], Awaitable[bytes]], language: Language
) -> Reading:
    """Never raises: a file that cannot be read gets its remark."""
    name = "`" + cut_middle(attachment.name, 200).replace("`", "'") + "`"
    name = " ".join(name.split())
    kind = _kind(attachment)
    try:
        data = await _fetch(kind, attachment.size, download)
        if kind == "image":
            return Reading(image=_data_url(data))
        text = await _pdf(data) if kind == "pdf" else _text(data)
    except _Unread as unread:
        return Reading(
            f"[{unread.reason.say('en', name='This file', limit=unread.limit)}]",
            remark=unread.reason.say(language, name=name, limit=unread.limit),
        )
    remark = CUT.say(language, name=name, limit=CHARACTER_LIMIT)
    shown = cut_middle(text, CHARACTER_LIMIT)
    return Reading(shown.replace("\r\n", "\n"), remark=remark if shown != text else "")


def image_size(attachment: Attachment) -> int:
    """The bytes that it adds to a prompt as an image."""
    fits = _kind(attachment) == "image" and attachment.size <= MEGABYTE_LIMITS["image"] << 20
    return attachment.size if fits else 0


def _kind(attachment: Attachment) -> str:
    """A key of MEGABYTE_LIMITS, or "" for a file that cannot be read."""
    for kind, endings in _BY_NAME.items():
        if re.search(rf"\.({endings})$", attachment.name, re.IGNORECASE):
            return kind
    for kind, types in _BY_MEDIA_TYPE.items():
        if re.match(types, attachment.media_type, re.IGNORECASE):
            return kind
    return "text"


async def _fetch(kind: str, size: int, download: Callable[[], Awaitable[bytes]]) -> bytes:
    if not kind:
        raise _Unread(UNSUPPORTED)
    megabytes = MEGABYTE_LIMITS[kind]
    if size > megabytes << 20:
        raise _Unread(TOO_LARGE, megabytes)
    try:
        data = await asyncio.wait_for(download(), DOWNLOAD_SECONDS)
    except Exception as error:
        log.warning("attachment not downloaded error=%s", type(error).__name__)
        raise _Unread(NOT_DOWNLOADED) from None
    if len(data) > megabytes << 20:
        raise _Unread(TOO_LARGE, megabytes)
    return data


def _data_url(data: bytes) -> str:
    # Providers refuse an image whose stated type is not its real one.
    if not (signature := _IMAGE.match(data)):
        raise _Unread(DAMAGED)
    return f"data:image/{signature.lastgroup};base64,{base64.b64encode(data).decode()}"


def _text(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _Unread(NOT_UTF8) from None
    if b"\0" in data:
        raise _Unread(NOT_UTF8)
    if not text or text.isspace():
        raise _Unread(EMPTY)
    return text


async def _pdf(data: bytes) -> str:
    try:
        text = await pdf_text(data, CHARACTER_LIMIT // 2 + 1)
    except Locked:
        raise _Unread(LOCKED) from None
    except (ValueError, OSError) as error:  # a time-out is an OSError
        log.warning("PDF not read error=%s", type(error).__name__)
        raise _Unread(DAMAGED) from None
    if not text:
        raise _Unread(SCANNED)
    return text
