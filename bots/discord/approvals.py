"""The Approve and Deny buttons under a tool call."""

import asyncio
import io
import logging
import secrets
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
import discord
from discord.ext import commands

from cogs.convert import language_for
from cogs.fleet import Fleet
from shared.phrases import Phrase
from shared.surface import Approval

log = logging.getLogger(__name__)

PREFIX = "approval:"
INLINE_LIMIT = 1500  # characters of arguments; more go in a file

_ASKING = Phrase("May I run `{tool}`?", "可以运行 `{tool}` 吗？")
_IN_FILE = Phrase("Its arguments are in the attached file.", "它的参数在附件里。")
_WAITING = Phrase("No answer in {minutes} min means no.", "{minutes} 分钟内无人回应即视为拒绝。")
_APPROVE = Phrase("Approve", "批准")
_DENY = Phrase("Deny", "拒绝")
_APPROVED = Phrase("Approved by {who}.", "{who} 已批准。")
_DENIED = Phrase("Denied by {who}.", "{who} 已拒绝。")
_TIMED_OUT = Phrase("Nobody answered in time, so it did not run.", "无人及时回应，因此没有运行。")
_STOPPED = Phrase("Stopped. It did not run.", "已停止，没有运行。")
_NOT_YOURS = Phrase(
    "Only the bot's owner, or someone in AGENTHUB_APPROVERS, may answer this.",
    "只有机器人的所有者或 AGENTHUB_APPROVERS 里的人可以回应。",
)
_STALE = Phrase(
    "This call no longer waits: it was answered or stopped, or the team has restarted. "
    "Your press ran nothing. If it is still needed, ask again.",
    "这个调用已不再等待：它已被回应或停止，或团队已重启。你这次点击没有运行任何东西。"
    "如果仍然需要，请重新提问。",
)
_UNREACHABLE = (discord.HTTPException, aiohttp.ClientError, OSError)


@dataclass(frozen=True, slots=True)
class _Verdict:
    line: Phrase
    who: str = ""


_waiting: dict[str, asyncio.Future[_Verdict]] = {}  # by the random key in the buttons' ids
_showing: set[asyncio.Task[None]] = set()


def hear_approvals(client: commands.Bot, fleet: Fleet) -> None:
    """Call once for each client, so that buttons from before a restart are answered too."""

    async def on_interaction(interaction: discord.Interaction) -> None:
        button = str(dict(interaction.data or {}).get("custom_id", ""))
        if button.startswith(PREFIX):
            with suppress(*_UNREACHABLE):
                await _pressed(fleet, interaction, button)

    client.add_listener(on_interaction)


async def ask_approval(
    fleet: Fleet,
    channel: discord.abc.Messageable,
    approval: Approval,
    *,
    person: str = "",
    label: str = "",
) -> bool:
    """`person` is a DM's other side. `label` names an agent that uses a teammate's bot."""
    if person and not fleet.is_approver(int(person)):
        return False  # nobody who sees the buttons could press them
    key = secrets.token_hex(8)
    verdict = _waiting[key] = asyncio.get_running_loop().create_future()
    # A task of its own outlives /stop, to take the buttons down.
    task = asyncio.create_task(_show(channel, approval, label, key, verdict))
    _showing.add(task)
    task.add_done_callback(_showing.discard)
    try:
        await asyncio.wait([verdict], timeout=approval.seconds)
        _settle(key, _Verdict(_TIMED_OUT))
        return verdict.result().line is _APPROVED
    finally:
        _settle(key, _Verdict(_STOPPED))


def _settle(key: str, verdict: _Verdict) -> None:
    """The first verdict stands."""
    if key in _waiting:
        _waiting.pop(key).set_result(verdict)


async def _show(
    channel: discord.abc.Messageable,
    approval: Approval,
    label: str,
    key: str,
    verdict: asyncio.Future[_Verdict],
) -> None:
    language, arguments = approval.language, approval.arguments
    inline = len(arguments) <= INLINE_LIMIT and "```" not in arguments
    text = label + _ASKING.say(language, tool=approval.tool)
    text += f"\n```json\n{arguments}\n```" if inline else f" {_IN_FILE.say(language)}"
    files = [] if inline else [discord.File(io.BytesIO(arguments.encode()), "arguments.json")]
    buttons = discord.ui.View()
    for answer, word, style in (
        ("yes", _APPROVE, discord.ButtonStyle.success),
        ("no", _DENY, discord.ButtonStyle.danger),
    ):
        id = f"{PREFIX}{key}:{answer}"
        buttons.add_item(discord.ui.Button(label=word.say(language), style=style, custom_id=id))
    buttons.stop()  # `hear_approvals` takes the presses, so discord.py need not keep the view
    waiting = _WAITING.say(language, minutes=max(round(approval.seconds / 60), 1))
    nobody = discord.AllowedMentions.none()
    try:
        message = await channel.send(
            f"{text}\n-# {waiting}",
            files=files,
            view=buttons,
            allowed_mentions=nobody,
            suppress_embeds=True,
        )
        given = await verdict
        ending = given.line.say(language, who=given.who)
        await message.edit(
            content=f"{text}\n-# {ending}", view=None, allowed_mentions=nobody, suppress=True
        )
    except _UNREACHABLE as error:
        log.warning(
            "An approval could not be shown or closed (%s). The bot needs Send Messages and "
            "Attach Files there.",
            getattr(error, "status", type(error).__name__),
        )
    finally:
        _settle(key, _Verdict(_STOPPED))


async def _pressed(fleet: Fleet, interaction: discord.Interaction, button: str) -> None:
    key, _, answer = button.removeprefix(PREFIX).partition(":")
    language = language_for(interaction.locale, fleet.settings.language)
    if key not in _waiting:
        await interaction.response.edit_message(view=None)
        await interaction.followup.send(_STALE.say(language), ephemeral=True)
    elif not fleet.is_approver(interaction.user.id):
        await interaction.response.send_message(_NOT_YOURS.say(language), ephemeral=True)
    else:
        _settle(key, _Verdict(_APPROVED if answer == "yes" else _DENIED, interaction.user.mention))
        await interaction.response.defer()
