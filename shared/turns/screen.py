"""One turn's messages on screen: previews edited in place, and each message there once."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress

from shared.records import Conversation
from shared.store.database import Store
from shared.surface import Gone, Post, Surface, Unwritable
from shared.turns.records import Turn

_LONGEST_SLACK = 0.3
_RESTS = 10  # times as long as a preview took to prepare, so that long answers cost little


class Screen:
    def __init__(
        self, store: Store, surface: Surface, conversation: Conversation, turn: Turn
    ) -> None:
        self._store, self._surface, self._turn = store, surface, turn
        self._where = (conversation, turn.agent)
        self.ids: list[str] = []
        self._serial = 0  # of the next new message's key
        self._in_doubt = False  # that message may be on screen already
        self._renewed = False
        self._posts: dict[str, Post] = {}
        self._render: Callable[[], list[Post]] = list
        self._changed = asyncio.Event()
        self._sending = asyncio.Lock()
        self._tasks: list[asyncio.Task[None]] = []
        self._finishing = False
        self._paced_since = 0.0

    @property
    def slack(self) -> float:
        """Seconds for which new words can wait unnoticed: more, the longer a preview is held up."""
        return self._paced_since and min(time.monotonic() - self._paced_since, _LONGEST_SLACK)

    def restore(self, saved: str) -> None:
        if saved:
            self.ids, self._serial, self._in_doubt, self._renewed = json.loads(saved)

    def preview(self, render: Callable[[], list[Post]], *, at_once: bool = False) -> None:
        """Returns immediately, so that reading the model never waits for the screen."""
        self._render = render
        self._changed.set()
        if not self._tasks:
            self._tasks.append(asyncio.create_task(self._keep_previewing()))
        elif self._tasks[0].done():
            self._tasks[0].result()  # nothing can be posted, so the answer need not go on
        if at_once:
            self._tasks.append(asyncio.create_task(self._show_preview(prune=True)))

    async def finish(self, posts: list[Post], *, as_new: bool = False) -> None:
        """`as_new` replaces the previews, since other bots hear no mention that an edit adds."""
        self._finishing = True
        async with self._sending:  # a preview under way must not land after the final text
            self.abandon()
            if as_new and not self._renewed:
                await self._prune(0)
                self._renewed = True
            for index, post in enumerate(posts):
                await self._put(index, post)
            await self._prune(len(posts))

    async def clear(self) -> None:
        """After /stop: half an answer is worse than none."""
        self.abandon()
        with suppress(Unwritable):
            if (self.ids or self._in_doubt) and await self._surface.can_post(*self._where):
                await self.finish([])
        await self._store.write("UPDATE turns SET shown = '' WHERE id = ?", self._turn.id)

    async def freeze(self) -> None:
        """Let a message that is on its way arrive, and start no other."""
        self._finishing = True
        await self._sending.acquire()

    def abandon(self) -> None:
        for task in self._tasks:
            if not task.cancel() and not task.cancelled():
                task.exception()  # the final text will meet the same fault, and report it

    async def _keep_previewing(self) -> None:
        while True:
            await self._changed.wait()
            if self._posts:
                self._paced_since = time.monotonic()
                await self._surface.pace(*self._where)
                self._paced_since = 0
            self._changed.clear()
            await self._show_preview(prune=False)

    async def _show_preview(self, *, prune: bool) -> None:
        async with self._sending:
            began = time.thread_time()
            posts = self._render()
            effort = time.thread_time() - began
            for index, post in enumerate(posts):
                if not self._finishing:
                    await self._put(index, post)
            if prune:
                await self._prune(len(posts))
        if self._posts:
            await asyncio.sleep(effort * _RESTS)

    async def _put(self, index: int, post: Post) -> None:
        while index >= len(self.ids) or self._posts.get(self.ids[index]) != post:
            if index >= len(self.ids):
                await self._add(post)
                continue
            try:
                await self._surface.edit(*self._where, self.ids[index], post)
                self._posts[self.ids[index]] = post
            except Gone:
                del self.ids[index]  # somebody deleted it; later ones move up, keeping the order

    async def _add(self, post: Post) -> None:
        self._in_doubt = True
        await self._save()
        with suppress(Gone):  # the key brought back a message that was deleted since
            key = f"{self._turn.key}-{self._serial}"
            self.ids.append(await self._surface.post(*self._where, key, post))
            self._posts[self.ids[-1]] = post
        self._serial, self._in_doubt = self._serial + 1, False
        await self._save()

    async def _prune(self, keep: int) -> None:
        if self._in_doubt:
            await self._add(Post("…"))  # the same key brings it back, if it was sent
        while len(self.ids) > keep:
            await self._surface.delete(*self._where, self.ids[-1])
            self.ids.pop()
            await self._save()

    async def _save(self) -> None:
        saved = json.dumps([self.ids, self._serial, self._in_doubt, self._renewed])
        await self._store.write("UPDATE turns SET shown = ? WHERE id = ?", saved, self._turn.id)
