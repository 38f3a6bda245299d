"""What the team is doing, what it has spent, and why it spoke."""

import re
from datetime import datetime, timedelta

import discord
from discord import app_commands

from cogs.base import HubCog, described
from cogs.why import explain
from shared.memory.audience import alone
from shared.phrases import Language, Phrase
from shared.schedules import upcoming
from shared.text.tables import align_tables
from shared.turns.rows import OPEN

_USAGE_DAYS = 7
_NEXT_RUNS = 10

ONLINE = Phrase("online", "在线")
RECONNECTING = Phrase("reconnecting", "正在重连")
AWAY = Phrase("away (see `agenthub doctor`)", "离线（请运行 `agenthub doctor`）")
HOSTED = Phrase("online, through a teammate's bot", "在线（借用队友的机器人）")
LOAD = Phrase(", {running} busy, {queued} queued", "，{running} 个进行中，{queued} 个排队")
NEXT_RUNS = Phrase("**Next runs**", "**接下来的定时任务**")
USAGE = Phrase(
    "Today: {spent:,} of {cap:,} tokens.\n\n| Day | Agent | Prompt | Output |",
    "今天：{spent:,} / {cap:,} token。\n\n| 日期 | 成员 | 输入 | 输出 |",
)


class InsightCommands(HubCog):
    @app_commands.command(
        description=described(Phrase("Who is online, busy or queued", "谁在线、忙碌或排队"))
    )
    async def status(self, interaction: discord.Interaction) -> None:
        language, roster = self.language(interaction), self.team.souls.current()
        rows = await self.team.store.read(
            "SELECT agent, total(state = 'running' AND NOT merged_into), total(state = 'queued')"
            f" FROM turns INDEXED BY open_turns WHERE {OPEN} GROUP BY agent"
        )
        loads = {
            agent: LOAD.say(language, running=int(running), queued=int(queued))
            for agent, running, queued in rows
            if running or queued
        }
        lines = [
            f"**{soul.name}**: {self._presence(soul.id).say(language)}{loads.get(soul.id, '')}"
            for soul in roster.souls.values()
        ]
        await self.tell(interaction, "\n".join(lines + self._next_runs(language)))

    @app_commands.command(
        description=described(Phrase("Tokens spent, by agent and day", "每位成员每天的 token 用量"))
    )
    async def usage(self, interaction: discord.Interaction) -> None:
        settings, roster = self.team.settings, self.team.souls.current()
        first_day = (datetime.now(settings.zone) - timedelta(days=_USAGE_DAYS - 1)).date()
        rows = await self.team.store.read(
            "SELECT * FROM usage WHERE day >= ? ORDER BY day DESC, agent", first_day.isoformat()
        )
        today = self.team.model.bill.today
        spent = sum(prompt + output for day, _, prompt, output in rows if day == today)
        lines = [
            USAGE.say(self.language(interaction), spent=spent, cap=settings.daily_tokens),
            "|-|-|-:|-:|",
            *(
                f"| {day} | {roster.name(a)} | {prompt:,} | {out:,} |"
                for day, a, prompt, out in rows
            ),
        ]
        await self.tell(interaction, align_tables("\n".join(lines), str))

    @app_commands.command(
        description=described(
            Phrase("Why an agent spoke, or did not", "为什么某位成员回答了或没有回答")
        )
    )
    @app_commands.describe(
        message=described(
            Phrase("A message's link; the latest if left out", "消息链接，默认最新一条")
        )
    )
    async def why(self, interaction: discord.Interaction, message: str = "") -> None:
        await interaction.response.defer(ephemeral=True, thinking=True)
        here, reader = self.conversation(interaction), alone(str(interaction.user.id))
        id = "".join(re.findall(r"\d{15,20}", message)[-1:]) or message
        text = await explain(self.team, here, reader, id, self.language(interaction))
        await self.tell(interaction, text)

    def _presence(self, agent: str) -> Phrase:
        if agent not in self.fleet.bots:
            return HOSTED
        if agent in self.fleet.away:
            return AWAY
        return ONLINE if agent in self.fleet.connected else RECONNECTING

    def _next_runs(self, language: Language) -> list[str]:
        """Without their channels, which the person may not be allowed to know of."""
        runs = upcoming(self.team.souls.current(), self.team.settings.zone)[:_NEXT_RUNS]
        lines = [
            f"<t:{int(at.timestamp())}:f> {soul.name} `{each.cron}`" for at, soul, each in runs
        ]
        return ["", NEXT_RUNS.say(language), *lines] if lines else []
