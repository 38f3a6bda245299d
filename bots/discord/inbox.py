"""Takes up what `agenthub send` leaves in the store, exactly once."""

import asyncio
import logging
import time

import discord

from bots.discord.channels import find_channel, servers_known
from bots.requests import OPERATOR, PICK_UP_SECONDS
from cogs.convert import conversation_of, language_in
from cogs.fleet import Fleet, category_of
from shared.errors import SetupError
from shared.phrases import Language, Phrase, language_of
from shared.records import Conversation, Heard, Message, time_of
from shared.store.database import Row, StoreError
from shared.surface import File, Gone, Post, Unwritable
from shared.team import Team
from shared.text.names import Names
from shared.turns.intake import Fate
from shared.turns.notices import TOO_BUSY

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_KEPT_SECONDS = 600
_INLINE = 1700  # characters; a longer text is attached whole, below its start
_FROM_OPERATOR = Phrase(
    "Sent by the operator with `agenthub send`", "由管理员通过 `agenthub send` 发送"
)


async def serve_inbox(team: Team, fleet: Fleet) -> None:
    while True:
        rows = await team.store.read("SELECT * FROM inbox ORDER BY at")
        online = any(row["text"] for row in rows) and await servers_known(fleet)
        for row in rows:
            if not row["text"]:  # its sender removes it, unless that has died
                if time.time() - row["at"] > _KEPT_SECONDS:
                    await team.store.write("DELETE FROM inbox WHERE id = ?", row["id"])
            elif online:
                await _settle(team, fleet, row)
        await asyncio.sleep(_POLL_SECONDS)


async def _settle(team: Team, fleet: Fleet, row: Row) -> None:
    outcome = ""
    try:
        await _deliver(team, fleet, row)
    except StoreError:
        raise
    except SetupError as error:
        outcome = str(error)
    except (Unwritable, Gone, discord.HTTPException) as error:
        outcome = f"Discord refused the message ({error}). Run `agenthub doctor`."
    if outcome:
        log.warning("A request from `agenthub send` was refused. %s", outcome)
    await team.store.write(
        "UPDATE inbox SET outcome = ?, text = '' WHERE id = ?", outcome, row["id"]
    )


async def _deliver(team: Team, fleet: Fleet, row: Row) -> None:
    if row["outcome"] is None and time.time() - row["at"] > PICK_UP_SECONDS:
        raise SetupError("It waited too long for Discord, so it was withdrawn.")
    channel = find_channel(fleet, row["channel"])
    # From here on the sender cannot withdraw it, and a restart finishes it.
    if not await team.store.write(
        "UPDATE inbox SET outcome = '', channel = ? WHERE id = ? RETURNING 1",
        str(channel.id), row["id"],
    ):  # fmt: skip
        return
    here, raw = conversation_of(channel, fleet), team.settings.redact(row["text"])
    text = Names(team.souls.current(), fleet.surface.presence(here)).readable(raw)
    language = language_of(text, language_in(channel.guild, fleet))
    id = row["message"] or await _show(team, fleet, here, row["id"], _quote(text, language))
    await team.store.write("UPDATE inbox SET message = ? WHERE id = ?", id, row["id"])
    message = Message(id, here.id, OPERATOR, time_of(id), text)
    category = str(category_of(channel) or "")
    heard = Heard(message, here, raw, language, category=category, direct=True)
    if await team.hear(heard, fleet.surface) == Fate.TOO_BUSY:
        raise SetupError(TOO_BUSY.say("en"))


async def _show(team: Team, fleet: Fleet, here: Conversation, key: str, post: Post) -> str:
    for agent in team.souls.current().souls:
        if await fleet.surface.can_post(here, agent):
            return await fleet.surface.post(here, agent, key, post)
    raise SetupError(f"No agent can post in #{here.name}. Let a bot send messages there.")


def _quote(text: str, language: Language) -> Post:
    shown = text.replace("<@", "<\u200b@")  # a bot's token would ping it
    long = len(shown) > _INLINE
    return Post(
        f"-# {_FROM_OPERATOR.say(language)}\n>>> {shown[:500] + '…' if long else shown}",
        notice=True,
        files=(File("request.txt", text),) if long else (),
        language=language,
    )
