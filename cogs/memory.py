"""The commands with which people see and steer what the team remembers."""

from typing import Literal

import discord
from discord import app_commands
from discord.utils import escape_markdown

from cogs.base import CHOICE_LIMIT, HubCog, described
from cogs.convert import jump_link
from shared.memory.audience import alone
from shared.memory.forgetting import Erasure, erase
from shared.memory.notes import NOTES_LIMIT, NoteRefused
from shared.phrases import Language, Phrase
from shared.records import ON_DISCORD, Author, Conversation, Kind, Message

_HITS = 5
_EXCERPT = 200
_CONFIRM_SECONDS = 120

NOTHING_FOUND = Phrase("Nothing that you may read matches.", "在你能看到的内容里没有找到相关消息。")
DM = Phrase("DM", "私信")
JUMP = Phrase("jump", "跳转")
NOTED = Phrase("Noted.", "已记下。")
REMOVED = Phrase("Removed.", "已删除。")
NO_SUCH_NOTE = Phrase(
    "No such note was written here. Pick one from the list that `remove` offers.",
    "这里没有写过这条备忘。请从 `remove` 给出的列表里选择。",
)
NOTES = Phrase("Notes here ({used} of {limit} bytes):", "这里的备忘（{used}/{limit} 字节）：")
NO_NOTES = Phrase(
    "There are no notes here. Add one with `/remember note:`.",
    "这里还没有备忘。用 `/remember note:` 添加。",
)
FRESH = Phrase(
    "The team starts afresh here. Notes stay, and earlier messages can still be recalled.",
    "团队在这里重新开始。备忘会保留，之前的消息仍然可以被想起。",
)
SURE = Phrase(
    "Erase all your messages, your DMs with the team and the notes from your requests from the"
    " team's memory? This cannot be undone. What stands in Discord stays.",
    "要从团队的记忆中抹去你的全部消息、你与团队的私信，以及你的请求留下的备忘吗？"
    "此操作无法撤销。Discord 里的消息不受影响。",
)
ERASE = Phrase("Erase", "抹去")
CANCEL = Phrase("Cancel", "取消")
ERASING = Phrase("Erasing…", "正在抹去……")
ERASED = Phrase("Done. Messages erased: {count}.", "已抹去 {count} 条消息。")
UNSCRUBBED = Phrase(
    "Messages erased: {count}. The team will not use them again, but traces are still in its"
    " files, as a backup is running or the disk is full. It tries again within half an hour.",
    "已抹去 {count} 条消息，团队不会再用到它们。但由于正在备份或磁盘已满，文件里仍有残留，"
    "半小时内会再次清理。",
)
KEPT = Phrase("Nothing was erased.", "没有抹去任何内容。")
SHARING = Phrase(
    "Your DMs with the team now also serve what you alone ask in the server."
    " Everyone who reads such an answer may see what it quotes.",
    "从现在起，你在服务器里单独提问时，团队也会用到你的私信。能看到回答的人都可能看到其中引用的内容。",
)
NOT_SHARING = Phrase("Your DMs serve only your DMs.", "你的私信只会用在你的私信里。")


class MemoryCommands(HubCog):
    @app_commands.command(
        description=described(Phrase("Search what the team remembers", "搜索团队记得的内容"))
    )
    @app_commands.describe(query=described(Phrase("What to look for", "要找什么")))
    async def recall(self, interaction: discord.Interaction, query: str) -> None:
        await interaction.response.defer(ephemeral=True, thinking=True)
        language = self.language(interaction)
        hits = await self.team.memory.hits(alone(str(interaction.user.id)), query, _HITS)
        lines = [_hit(each.conversation, m, language) for each in hits for m in each.messages]
        await self.tell(interaction, "\n".join(lines) or NOTHING_FOUND.say(language))

    @app_commands.command(
        description=described(
            Phrase("Keep a standing note here, or list the notes", "在这里留一条备忘，或列出备忘")
        )
    )
    @app_commands.describe(
        note=described(Phrase("What the team should always know here", "团队在这里应当记住的事")),
        remove=described(Phrase("A note to remove", "要删除的备忘")),
    )
    async def remember(
        self, interaction: discord.Interaction, note: str = "", remove: str = ""
    ) -> None:
        language, here = self.language(interaction), self.conversation(interaction)
        notes, lines = self.team.memory.notes, []
        if remove:
            id = _note_id(await notes.standing(here), remove)
            lines.append((REMOVED if await notes.remove(here, id) else NO_SUCH_NOTE).say(language))
        if note:
            author = Author(str(interaction.user.id), interaction.user.display_name)
            try:
                await notes.add(here, author, note)
                lines.append(NOTED.say(language))
            except NoteRefused as refusal:
                lines.append(refusal.say(language))
        await self.tell(
            interaction, "\n".join([*lines, _list(await notes.standing(here), language)])
        )

    @remember.autocomplete("remove")
    async def _removable(
        self, interaction: discord.Interaction, typed: str
    ) -> list[app_commands.Choice[str]]:
        # discord.py runs no check before an autocomplete.
        if not await self.fleet.may_ask(interaction.user, interaction.channel):
            return []
        here = self.conversation(interaction)
        return [
            app_commands.Choice(
                name=_excerpt(self.team.settings.redact(note.text), 90), value=note.id
            )
            for note in await self.team.memory.notes.standing(here)
            if note.conversation == here.id and typed.casefold() in note.text.casefold()
        ][:CHOICE_LIMIT]

    @app_commands.command(
        description=described(Phrase("Start a fresh topic here", "在这里开始新话题"))
    )
    async def new(self, interaction: discord.Interaction) -> None:
        here = self.conversation(interaction)
        now = interaction.created_at.timestamp()  # Discord's clock, like the messages'
        async with self.team.store.transaction() as db:
            await self.team.ledger.place(db, here)
            await db.run("UPDATE conversations SET fresh_at = ? WHERE id = ?", now, here.id)
        await self.tell(interaction, FRESH.say(self.language(interaction)))

    @app_commands.command(
        description=described(
            Phrase("Erase what the team remembers of you", "抹去团队记得的关于你的内容")
        )
    )
    async def forget(self, interaction: discord.Interaction) -> None:
        language = self.language(interaction)
        view = Confirmation(self, interaction.user.id, language)
        await self.tell(interaction, SURE.say(language), view)

    @app_commands.command(
        name="share-dms",
        description=described(
            Phrase(
                "Let your DMs serve your own requests in the server", "允许在服务器里用到你的私信"
            )
        ),
    )
    @app_commands.describe(setting=described(Phrase("On or off", "开启或关闭")))
    async def share_dms(
        self, interaction: discord.Interaction, setting: Literal["on", "off"]
    ) -> None:
        on = setting == "on"
        await self.team.memory.sharing.switch(str(interaction.user.id), on=on)
        await self.tell(
            interaction, (SHARING if on else NOT_SHARING).say(self.language(interaction))
        )

    async def interaction_check(self, interaction: discord.Interaction) -> bool:
        """Everyone's words are recorded, so whoever may not ask may still have them erased."""
        return interaction.command is self.forget or await super().interaction_check(interaction)


class Confirmation(discord.ui.View):
    def __init__(self, cog: HubCog, person: int, language: Language) -> None:
        super().__init__(timeout=_CONFIRM_SECONDS)
        self._team, self._person, self._language = cog.team, person, language
        self.confirm.label, self.cancel.label = ERASE.say(language), CANCEL.say(language)

    async def interaction_check(self, interaction: discord.Interaction) -> bool:
        return interaction.user.id == self._person

    @discord.ui.button(style=discord.ButtonStyle.danger)
    async def confirm(self, interaction: discord.Interaction, _: object) -> None:
        self.stop()
        await interaction.response.edit_message(content=ERASING.say(self._language), view=None)
        now = interaction.created_at.timestamp()
        count = await erase(self._team.store, Erasure(str(self._person)), now)
        scrubbed = not count or await self._team.memory.index.scrub()
        outcome = ERASED if scrubbed else UNSCRUBBED
        await interaction.edit_original_response(content=outcome.say(self._language, count=count))

    @discord.ui.button()
    async def cancel(self, interaction: discord.Interaction, _: object) -> None:
        self.stop()
        await interaction.response.edit_message(content=KEPT.say(self._language), view=None)


def _hit(conversation: Conversation, message: Message, language: Language) -> str:
    where = DM.say(language) if conversation.kind is Kind.DM else f"#{conversation.name}"
    head = f"**{_plain(message.author.name)}** · {_plain(where)} · <t:{int(message.at)}:f>"
    if conversation.kind in ON_DISCORD:
        head += f" · [{JUMP.say(language)}]({jump_link(conversation, message)})"
    files = " ".join(each.name for each in message.attachments)
    return f"{head}\n> {_plain(message.text or files)}"


def _list(notes: list[Message], language: Language) -> str:
    if not notes:
        return NO_NOTES.say(language)
    used = sum(len(note.text.encode()) for note in notes)
    lines = [
        f"{number}. {_plain(note.text, NOTES_LIMIT)} ({_plain(note.author.name)})"
        for number, note in enumerate(notes, 1)
    ]
    return "\n".join([NOTES.say(language, used=used, limit=NOTES_LIMIT), *lines])


def _note_id(notes: list[Message], given: str) -> str:
    """Autocomplete gives an id; a person may type the number in the list instead."""
    numbered = {str(number): note.id for number, note in enumerate(notes, 1)}
    return numbered.get(given.strip(" .#"), given)


def _plain(text: str, limit: int = _EXCERPT) -> str:
    return escape_markdown(_excerpt(text, limit))


def _excerpt(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
