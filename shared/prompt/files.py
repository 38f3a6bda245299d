"""The attachments that a turn should see, each downloaded and read once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakValueDictionary

from shared.attachments.reading import Reading, image_size, read_attachment
from shared.phrases import Language, Phrase
from shared.records import Message
from shared.store.database import Store
from shared.surface import Surface
from shared.text.cut import cut_middle

FILE_LIMIT = 10
IMAGE_MEGABYTES = 14  # as base64, under the 20 MB that providers take in one request
CHARACTER_LIMIT = 72_000

_TOO_MANY = Phrase(
    "Some files were left out: I read {files} at a time, and {megabytes} MB of images.",
    "部分文件未读取：一次最多读取 {files} 个文件，图片合计不超过 {megabytes} MB。",
)
_TOO_LONG = Phrase(
    "The files are long together, so the longer ones were cut to their start and end.",
    "这些文件合计太长，较长的只读取了开头和结尾。",
)


@dataclass(frozen=True, slots=True)
class Files:
    readings: tuple[tuple[str, Reading], ...] = ()  # by name
    remarks: tuple[str, ...] = ()  # for the person


class FileReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._locks: WeakValueDictionary[tuple[str, int], asyncio.Lock] = WeakValueDictionary()

    async def read(
        self, messages: Sequence[Message], surface: Surface, language: Language, share: float
    ) -> Files:
        """`messages` come most important first."""
        wanted = [(m, position) for m in messages for position in range(len(m.attachments))]
        if not wanted:
            return Files()
        chosen = _affordable(wanted)
        found = await asyncio.gather(*(self._one(*each, surface, language) for each in chosen))
        readings = [reading for reading, _ in found]
        remarks = [reading.remark for reading, is_new in found if is_new and reading.remark]
        any_new = any(is_new for _, is_new in found)
        if any_new and len(wanted) > len(chosen):
            remarks.append(_TOO_MANY.say(language, files=FILE_LIMIT, megabytes=IMAGE_MEGABYTES))
        if sum(len(reading.text) for reading in readings) > (room := int(CHARACTER_LIMIT * share)):
            each = room // len(readings)
            readings = [replace(r, text=cut_middle(r.text, each)) for r in readings]
            remarks += [_TOO_LONG.say(language)] * any_new
        names = [message.attachments[position].name for message, position in chosen]
        return Files(tuple(zip(names, readings, strict=True)), tuple(remarks))

    async def _one(
        self, message: Message, position: int, surface: Surface, language: Language
    ) -> tuple[Reading, bool]:
        """Also whether this is the first reading, so that the person is told once."""
        async with self._locks.setdefault((message.id, position), asyncio.Lock()):
            known = await self._store.read(
                "SELECT text FROM attachment_texts WHERE message = ? AND position = ?",
                message.id, position,
            )  # fmt: skip
            if known and known[0]["text"]:
                return Reading(known[0]["text"]), False
            attachment = message.attachments[position]
            download = partial(surface.download, message, attachment)
            reading = await read_attachment(attachment, download, language)
            # An image leaves an empty row: it would bloat the store, so it is fetched each time.
            await keep_text(self._store.write, message, position, reading.text)
            return reading, not known


def _affordable(wanted: list[tuple[Message, int]]) -> list[tuple[Message, int]]:
    chosen, room = [], IMAGE_MEGABYTES << 20
    for message, position in wanted:
        size = image_size(message.attachments[position])
        if size <= room:
            chosen.append((message, position))
            room -= size
    return chosen[:FILE_LIMIT]


async def keep_text(
    write: Callable[..., Awaitable[object]], message: Message, position: int, text: str
) -> None:
    await write(
        "INSERT OR IGNORE INTO attachment_texts SELECT id, ?, ? FROM messages WHERE id = ?",
        position, text, message.id,
    )  # fmt: skip
