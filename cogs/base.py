"""What every cog shares: the team, the check on who may ask, and private answers."""

from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from cogs.convert import conversation_of, language_for, language_in
from cogs.fleet import Fleet
from shared.phrases import Language, Phrase
from shared.records import Conversation
from shared.souls.soul import Soul
from shared.team import Team
from shared.text.names import Names
from shared.text.split import split

MESSAGE_LIMIT = 2000
_PRIVATE_MESSAGES = 5
CHOICE_LIMIT = 25  # Discord's, for an autocomplete

NO_SUCH_AGENT = Phrase("Choose one agent: {names}.", "请选择一位成员：{names}。")
NOT_ALLOWED = Phrase(
    "You may not ask this team here. Its operator decides who may, and where.",
    "你不能在这里使用这个团队。谁能用、在哪里用，由运营者决定。",
)


def described(phrase: Phrase) -> app_commands.locale_str:
    return app_commands.locale_str(phrase.en, zh=phrase.zh)


async def send_privately(interaction: discord.Interaction, text: str, **extras: Any) -> None:
    done = interaction.response.is_done()
    send = interaction.followup.send if done else interaction.response.send_message
    await send(text, ephemeral=True, **extras)


class Translator(app_commands.Translator):
    async def translate(
        self, string: app_commands.locale_str, locale: discord.Locale, context: Any
    ) -> str | None:
        return string.extras.get("zh") if locale == discord.Locale.chinese else None


class HubCog(commands.Cog):
    """Each client has cogs of its own; `agent` is that client's."""

    def __init__(self, team: Team, fleet: Fleet, agent: str) -> None:
        self.team, self.fleet, self.agent = team, fleet, agent

    async def interaction_check(self, interaction: discord.Interaction) -> bool:
        if await self.fleet.may_ask(interaction.user, interaction.channel):
            return True
        await self.tell(interaction, NOT_ALLOWED.say(self.language(interaction)))
        return False

    def language(self, interaction: discord.Interaction) -> Language:
        return language_for(interaction.locale, language_in(interaction.guild, self.fleet))

    def conversation(self, interaction: discord.Interaction) -> Conversation:
        return conversation_of(interaction.channel, self.fleet, interaction.user.id)

    async def soul_named(self, interaction: discord.Interaction, typed: str) -> Soul | None:
        """Autocomplete only suggests, so anything may have been typed. None has been answered."""
        roster, here = self.team.souls.current(), self.conversation(interaction)
        written = typed if typed.startswith("<@") else "@" + typed.strip().lstrip("@＠")
        stages = Names(roster, self.fleet.surface.presence(here)).addressed(written).stages
        if len(stages) == 1 and len(stages[0]) == 1:
            return roster.souls[stages[0][0]]
        names = ", ".join(soul.name for soul in roster.souls.values())
        await self.tell(interaction, NO_SUCH_AGENT.say(self.language(interaction), names=names))
        return None

    async def agent_choices(
        self, interaction: discord.Interaction, typed: str
    ) -> list[app_commands.Choice[str]]:
        if not await self.fleet.may_ask(interaction.user, interaction.channel):
            return []
        return [
            app_commands.Choice(name=soul.name, value=soul.id)
            for soul in self.team.souls.current().souls.values()
            if typed.casefold() in " ".join([soul.id, soul.name, *soul.aliases]).casefold()
        ][:CHOICE_LIMIT]

    async def tell(
        self, interaction: discord.Interaction, text: str, view: discord.ui.View | None = None
    ) -> None:
        """Answer so that only this person sees it."""
        chunks = split(self.team.settings.redact(text), MESSAGE_LIMIT - 2) or ["…"]
        if len(chunks) > _PRIVATE_MESSAGES:
            chunks[_PRIVATE_MESSAGES - 1 :] = [chunks[_PRIVATE_MESSAGES - 1] + "\n…"]
        for number, chunk in enumerate(chunks, 1):
            extras: dict[str, Any] = {"view": view} if view and number == len(chunks) else {}
            await send_privately(interaction, chunk, suppress_embeds=True, **extras)
