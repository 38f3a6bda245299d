"""What managers may change from Discord: bindings, and the body of a SOUL."""

import asyncio
import io
from dataclasses import replace
from typing import Literal

import discord
from discord import app_commands

from cogs.base import HubCog, described
from cogs.fleet import GuildPlace, category_of
from shared.errors import SetupError
from shared.phrases import Language, Phrase
from shared.routing.bindings import Choice
from shared.souls.editing import Changed, replace_body
from shared.souls.soul import Soul

MODAL_LIMIT = 4000
_SHOWN_LIMIT = 1800

MANAGERS_ONLY = Phrase(
    "Only the application's owner and this server's managers may do that.",
    "只有应用的所有者和这个服务器的管理员可以这样做。",
)
NO_SUCH_PLACE = Phrase(
    "That place does not exist here. Use this in a server, and for a category, inside one.",
    "这里没有这个位置。请在服务器里使用；设置分类时，请在该分类的频道里使用。",
)
CHOSEN = Phrase(
    "{place}: activation `{activation}`, agent `{agent}`, threads `{threads}`.\n"
    "In effect here: activation `{now}`, agent `{bound}`, threads `{threaded}`.",
    "{place}：模式 `{activation}`，成员 `{agent}`，子区 `{threads}`。\n"
    "这里实际生效：模式 `{now}`，成员 `{bound}`，子区 `{threaded}`。",
)
SERVER = Phrase("This server", "本服务器")
TOO_LONG = Phrase(
    "This SOUL is longer than the {limit} characters that Discord's editor holds. Edit its file.",
    "这个 SOUL 超过了 Discord 编辑框的 {limit} 字符上限。请直接编辑文件。",
)
HOLDS_SECRET = Phrase(
    "This SOUL holds a secret, so it cannot be edited here. Edit its file.",
    "这个 SOUL 含有密钥，不能在这里编辑。请直接编辑文件。",
)
SAVED = Phrase(
    "Saved. It applies on the next turn; the former version is kept as `{backup}`.",
    "已保存，下一回合生效。之前的版本保存为 `{backup}`。",
)
NOT_SAVED = Phrase(
    "Nothing was saved: {reason} Your text is attached.", "没有保存：{reason}你的文本见附件。"
)
OVERTAKEN = Phrase("the SOUL changed while you were editing.", "编辑期间 SOUL 被改动了。")


class ManagingCommands(HubCog):
    @app_commands.command(
        description=described(
            Phrase("Choose who answers in a place, and when", "设置某处由谁回答、何时回答")
        )
    )
    @app_commands.describe(
        activation=described(
            Phrase("Answer mentions only, or every message", "只回答提及，还是每条消息")
        ),
        agent=described(Phrase("Who answers when nobody is named", "没有点名时由谁回答")),
        threads=described(Phrase("Open a thread for each request", "为每个请求开一个子区")),
        place=described(Phrase("Where it applies; here if left out", "作用范围，默认是这里")),
        role=described(
            Phrase("Apply to this role's messages instead", "改为作用于这个身份组的消息")
        ),
        reset=described(Phrase("Forget what was chosen for that place", "清除该处的设置")),
    )
    async def bind(
        self,
        interaction: discord.Interaction,
        activation: Literal["mention", "always"] | None = None,
        agent: str | None = None,
        threads: Literal["on", "off"] | None = None,
        place: Literal["here", "channel", "category", "server"] = "here",
        role: discord.Role | None = None,
        reset: bool = False,
    ) -> None:
        language, channel = self.language(interaction), interaction.channel
        places = _places_around(channel) if isinstance(channel, GuildPlace) else {}
        if not (id := str(role.id) if role else places.get(place)):
            return await self.tell(interaction, NO_SUCH_PLACE.say(language))
        bindings = self.team.bindings
        if activation or agent or threads or reset:
            if not self._manages(interaction):
                return await self.tell(interaction, MANAGERS_ONLY.say(language))
            soul = await self.soul_named(interaction, agent) if agent else None
            if agent and not soul:
                return None
            choice = Choice() if reset else bindings.choices.get(id, Choice())
            choice = replace(choice, activation=activation or choice.activation)
            choice = replace(choice, agent=soul.id) if soul else choice
            choice = replace(choice, threads=threads == "on") if threads else choice
            await bindings.choose(id, choice)
        name = role.mention if role else SERVER.say(language) if place == "server" else f"<#{id}>"
        return await self.tell(interaction, self._summary(name, id, places, language))

    @app_commands.command(
        description=described(Phrase("View or edit an agent's SOUL", "查看或编辑成员的 SOUL"))
    )
    @app_commands.describe(
        agent=described(Phrase("Whose SOUL", "谁的 SOUL")),
        edit=described(Phrase("Open it for editing", "打开编辑框")),
    )
    async def soul(self, interaction: discord.Interaction, agent: str, edit: bool = False) -> None:
        if not (soul := await self.soul_named(interaction, agent)):
            return
        language, body = self.language(interaction), self.team.settings.redact(soul.body)
        if not edit and len(body) <= _SHOWN_LIMIT:
            await self.tell(interaction, f"**{soul.name}**\n{body}")
        elif not edit:
            await interaction.response.send_message(file=_as_file(body), ephemeral=True)
        elif not self._manages(interaction):
            await self.tell(interaction, MANAGERS_ONLY.say(language))
        elif len(body.encode("utf-16-le")) // 2 > MODAL_LIMIT:  # the editor counts an emoji twice
            await self.tell(interaction, TOO_LONG.say(language, limit=MODAL_LIMIT))
        elif body != soul.body:
            await self.tell(interaction, HOLDS_SECRET.say(language))
        else:
            await interaction.response.send_modal(_SoulEditor(self, soul))

    @bind.autocomplete("agent")
    @soul.autocomplete("agent")
    async def _agents(
        self, interaction: discord.Interaction, typed: str
    ) -> list[app_commands.Choice[str]]:
        return await self.agent_choices(interaction, typed)

    async def save_soul(self, interaction: discord.Interaction, soul: Soul, body: str) -> None:
        language = self.language(interaction)
        if not self._manages(interaction):
            return await self.tell(interaction, MANAGERS_ONLY.say(language))
        try:
            backup = await asyncio.to_thread(replace_body, soul, body)
        except (Changed, SetupError) as error:
            reason = OVERTAKEN.say(language) if isinstance(error, Changed) else str(error)
            text = NOT_SAVED.say(language, reason=reason)
            await interaction.response.send_message(text, file=_as_file(body), ephemeral=True)
            return None
        return await self.tell(interaction, SAVED.say(language, backup=backup.name))

    def _manages(self, interaction: discord.Interaction) -> bool:
        in_server = interaction.guild_id and interaction.permissions.manage_guild
        return bool(in_server) or interaction.user.id in self.fleet.owners

    def _summary(self, name: str, id: str, places: dict[str, str], language: Language) -> str:
        roster, switch = self.team.souls.current(), {True: "on", False: "off", None: "-"}
        choice = self.team.bindings.choices.get(id, Choice())
        effect = self.team.bindings.at(places.values())
        return CHOSEN.say(
            language,
            place=name,
            activation=choice.activation or "-",
            agent=roster.name(choice.agent or "-"),
            threads=switch[choice.threads],
            now="always" if effect.always else "mention",
            bound=roster.name(effect.agent or roster.lead.id),
            threaded=switch[effect.threads],
        )


class _SoulEditor(discord.ui.Modal):
    def __init__(self, cog: ManagingCommands, soul: Soul) -> None:
        super().__init__(title=soul.name, timeout=24 * 3600)
        self._cog, self._soul = cog, soul
        self._body: discord.ui.TextInput[_SoulEditor] = discord.ui.TextInput(
            style=discord.TextStyle.paragraph, default=soul.body, max_length=MODAL_LIMIT
        )
        self.add_item(discord.ui.Label(text="SOUL.md", component=self._body))

    async def on_submit(self, interaction: discord.Interaction) -> None:
        await self._cog.save_soul(interaction, self._soul, self._body.value)


def _places_around(channel: GuildPlace) -> dict[str, str]:
    """Narrowest first."""
    return {
        "here": str(channel.id),
        "channel": str(getattr(channel, "parent_id", channel.id)),
        "category": str(category_of(channel) or ""),
        "server": str(channel.guild.id),
    }


def _as_file(body: str) -> discord.File:
    return discord.File(io.BytesIO(body.encode()), "SOUL.md")
