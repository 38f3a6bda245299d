"""Asking, stopping and continuing."""

from dataclasses import replace

import discord
from discord import app_commands
from discord.ext import commands

from cogs.base import MESSAGE_LIMIT, HubCog, described
from cogs.convert import heard_in
from shared.phrases import Language, Phrase, language_of
from shared.records import Author, Kind, Message, time_of
from shared.turns import notices

_CONTINUE = "continue:"
_QUESTION_LIMIT = 1800

CONTINUE = Phrase("Continue", "继续")
CONTINUED = Phrase("{who} granted {turns} more turns.", "{who} 追加了 {turns} 个回合。")
RETIRED = Phrase(
    "This request has been continued or ended already. Ask again to go on.",
    "这个请求已经继续或结束了。如需继续，请重新提问。",
)
STOPPED = Phrase("Stopped {count} turn(s).", "已停止 {count} 个回合。")
IDLE = Phrase("Nothing is running here.", "这里没有正在进行的工作。")
ONLY_IN_DM = Phrase("In this DM only {name} can answer.", "在这个私信里只有 {name} 能回答。")
HELP = Phrase(
    """**The team**
{team}

**Asking**
Mention an agent, or type its @name. Reply to its message to go on.
`@team` asks everyone. `@A -> @B` runs them in order.
They hand work to each other, and stop after {budget} turns.

**Commands**
{commands}""",
    """**团队**
{team}

**提问**
提及某位成员，或直接输入 @名字。回复它的消息即可接着聊。
`@team` 询问所有人。`@A -> @B` 按顺序执行。
成员之间会互相交接工作，最多 {budget} 个回合后停止。

**命令**
{commands}""",
)


def continue_button(request: int, language: Language) -> discord.ui.View:
    view = discord.ui.View(timeout=None)
    view.add_item(
        discord.ui.Button(
            label=CONTINUE.say(language),
            style=discord.ButtonStyle.primary,
            custom_id=f"{_CONTINUE}{request}",
        )
    )
    view.stop()  # the listener below takes the press, even after a restart
    return view


class RequestCommands(HubCog):
    @app_commands.command(description=described(Phrase("How to use the team", "如何使用这个团队")))
    async def help(self, interaction: discord.Interaction) -> None:
        language, lines = self.language(interaction), []
        for command in self.fleet.clients[self.agent].tree.walk_commands():
            written = command._locale_description
            chinese = written.extras["zh"] if written and language == "zh" else ""
            lines.append(f"`/{command.name}` {chinese or command.description}")
        team = [
            f"**@{soul.name}** {soul.role}" for soul in self.team.souls.current().souls.values()
        ]
        budget = self.team.settings.turn_budget
        await self.tell(
            interaction,
            HELP.say(language, team="\n".join(team), budget=budget, commands="\n".join(lines)),
        )

    @app_commands.command(description=described(Phrase("Ask one agent", "向一位成员提问")))
    @app_commands.describe(
        agent=described(Phrase("Who should answer", "由谁回答")),
        question=described(Phrase("What you want", "你的问题")),
    )
    async def ask(
        self,
        interaction: discord.Interaction,
        agent: str,
        question: app_commands.Range[str, 1, _QUESTION_LIMIT],
    ) -> None:
        if not (soul := await self.soul_named(interaction, agent)):
            return
        here, user = self.conversation(interaction), interaction.user
        if here.kind == Kind.DM and soul.id != here.agent:
            name = self.team.souls.current().name(here.agent)
            await self.tell(interaction, ONLY_IN_DM.say(self.language(interaction), name=name))
            return
        if not await self.fleet.surface.can_post(here, soul.id):
            reason = notices.AWAY if soul.id in self.fleet.away else notices.CANNOT_POST
            await self.tell(interaction, reason.say(self.language(interaction), name=soul.name))
            return
        # Discord shows nobody else what was typed into a command, so the bot quotes it.
        text = f"@{soul.name} {question}"
        quoted = self.team.settings.redact(f">>> {text}")[:MESSAGE_LIMIT]
        shown = await interaction.response.send_message(quoted, suppress_embeds=True)
        id = str(shown.message_id or (await interaction.original_response()).id)
        message = Message(id, here.id, Author(str(user.id), user.display_name), time_of(id), text)
        heard = heard_in(interaction.channel, user, message, self.fleet)
        language = language_of(question, self.language(interaction))
        await self.team.hear(
            replace(heard, agents=(soul.id,), language=language), self.fleet.surface
        )

    @ask.autocomplete("agent")
    async def _agents(
        self, interaction: discord.Interaction, typed: str
    ) -> list[app_commands.Choice[str]]:
        return await self.agent_choices(interaction, typed)

    @app_commands.command(
        description=described(
            Phrase("End all work in this conversation", "停止这个对话里的所有工作")
        )
    )
    async def stop(self, interaction: discord.Interaction) -> None:
        count = await self.team.dispatcher.stop(self.conversation(interaction), self.fleet.surface)
        language = self.language(interaction)
        await interaction.response.send_message(
            STOPPED.say(language, count=count) if count else IDLE.say(language), ephemeral=not count
        )

    @commands.Cog.listener()
    async def on_interaction(self, interaction: discord.Interaction) -> None:
        button = str(dict(interaction.data or {}).get("custom_id", ""))
        if not (button.startswith(_CONTINUE) and interaction.message):
            return
        if not await self.interaction_check(interaction):
            return
        language, user = self.language(interaction), interaction.user
        resumed = await self.team.dispatcher.resume(
            self.conversation(interaction),
            self.fleet.surface,
            request=int(button.removeprefix(_CONTINUE)),
            notice=str(interaction.message.id),
            person=str(user.id),
        )
        if not resumed:
            await self.tell(interaction, RETIRED.say(language))
            return
        granted = CONTINUED.say(language, who=user.mention, turns=self.team.settings.turn_budget)
        text = f"{interaction.message.content}\n-# {granted}"
        await interaction.response.edit_message(content=text, view=None)
