"""The step that takes each agent's bot token."""

import re
from contextlib import AsyncExitStack

import discord

from bots.setup.accounts import PORTAL, Account, TokenError, log_in, reaching_discord
from bots.setup.terminal import say
from bots.setup.wizard import Wizard
from shared.errors import SetupError
from shared.settings import token_name
from shared.souls.roster import Roster
from shared.souls.soul import Soul

_STEPS = """  1. Open {portal}, press New Application and name it {name}.
  2. Open its Bot page, press Reset Token and copy the token.
  One token is enough: an agent without one speaks through a teammate's bot."""


async def set_up_tokens(wizard: Wizard, roster: Roster, clients: AsyncExitStack) -> list[Account]:
    flagged = _flagged_tokens(wizard.flags.token, roster)
    accounts: list[Account] = []
    # Agents that have a token go first, so that pasting it for a teammate is noticed.
    for soul in sorted(roster.souls.values(), key=lambda soul: not wizard.settings.token(soul.id)):
        wizard.heading(f"{soul.name}'s bot")
        if account := await _take_token(wizard, soul, flagged.get(soul.id, ""), accounts, clients):
            accounts.append(account)
            wizard.done(f"The token works. It belongs to the bot {account.user.name}.")
            await _switch_intent_on(wizard, account)
        else:
            say(f"Skipped. To give it a bot later, set {token_name(soul.id)} or run this again.")
    return sorted(accounts, key=lambda account: list(roster.souls).index(account.soul.id))


def _flagged_tokens(flags: list[str], roster: Roster) -> dict[str, str]:
    tokens = {agent.lower(): token for agent, _, token in (flag.partition("=") for flag in flags)}
    if not tokens.keys() <= roster.souls.keys() or not all(tokens.values()):
        raise SetupError(f"Write --token AGENT=TOKEN; the agents are {', '.join(roster.souls)}.")
    return tokens


async def _take_token(
    wizard: Wizard, soul: Soul, given: str, others: list[Account], clients: AsyncExitStack
) -> Account | None:
    name = token_name(soul.id)
    known = wizard.settings.token(soul.id)
    if not (given or known) and wizard.interactive:
        say(_STEPS.format(portal=PORTAL, name=soul.name))
    question = f"Paste {soul.name}'s token (Enter skips):"
    while token := _tidied(given) or known or _tidied(await wizard.paste(question)):
        to_save = {name: token} if token != known or name not in wizard.written() else {}
        try:
            account = await log_in(soul, token, wizard.settings, others, clients)
        except TokenError as error:
            wizard.complain(f"{name}: {error} Use Bot > Reset Token at {PORTAL}.")
            given = known = ""
            continue
        except SetupError:
            if name not in wizard.written():
                wizard.save(to_save)  # unchecked, but Discord shows a token only once
            raise
        wizard.save(to_save)
        return account
    if wizard.settings.token(soul.id):
        wizard.unfinished.append(f"Get a new token for {soul.name}, or remove {name} from .env.")
    return None


def _tidied(pasted: str) -> str:
    """Input is hidden, so people paste twice without seeing it."""
    token = re.sub(r"(?i)^bot\s+", "", pasted.strip())
    repeated = re.fullmatch(r"(\S+?\.\S+?)(?:\s*\1)+", token[:500])
    return repeated[1] if repeated else token


async def _switch_intent_on(wizard: Wizard, account: Account) -> None:
    if account.reads_messages:
        return
    flags = account.application.flags
    flags.gateway_message_content_limited = True
    async with reaching_discord():
        try:
            flags = (await account.application.edit(flags=flags)).flags
        except discord.HTTPException:
            flags = account.application.flags
    if flags.gateway_message_content_limited:
        wizard.done("Switched its Message Content Intent on.")
    else:
        wizard.unfinished.append(f"{account.soul.name}: {account.intent_remedy}")
