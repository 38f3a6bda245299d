"""Discord's objects as the team's plain records."""

import re
from collections.abc import Iterator
from dataclasses import replace

import discord

from cogs.fleet import Fleet, GuildPlace, Person, category_of
from shared.phrases import Language, language_of
from shared.records import Attachment, Author, Conversation, Heard, Kind, Message, Voice

_TOKEN = re.compile(r"<(@[!&]?|#)(\d{15,20})>")
_LABEL = re.compile(r"\*\*\[(.{1,32}?)\]\*\*(?:\n|$)")


def label(name: str) -> str:
    """What stands above the words of an agent that speaks through a teammate's bot."""
    return f"**[{name}]**\n"


def defused(text: str) -> str:
    """Without the brackets that would make its first line a label."""
    return f"**{found[1]}**\n{text[found.end() :]}" if (found := _LABEL.match(text)) else text


def is_speech(message: discord.Message) -> bool:
    """Not a pin, a join or another system message. A bot may answer its own slash command."""
    kinds = discord.MessageType
    spoken = message.type in (kinds.default, kinds.reply)
    answered = message.type in (kinds.chat_input_command, kinds.context_menu_command)
    return (spoken or answered) and not message.flags.ephemeral


def conversation_of(channel: object, fleet: Fleet, person: int = 0) -> Conversation:
    """discord.py names a DM's recipient only at times, so the caller may pass `person`."""
    if isinstance(channel, discord.Thread):
        kind = Kind.PRIVATE_THREAD if channel.is_private() else Kind.THREAD
        server, parent = str(channel.guild.id), str(channel.parent_id)
        return Conversation(str(channel.id), kind, channel.name, server, parent)
    if isinstance(channel, discord.abc.GuildChannel):
        return Conversation(str(channel.id), Kind.CHANNEL, channel.name, str(channel.guild.id))
    assert isinstance(channel, discord.DMChannel)
    person = person or (channel.recipient.id if channel.recipient else 0)
    agent = fleet.agent_of(channel.me.id)
    return Conversation(str(channel.id), Kind.DM, person=str(person), agent=agent)


def author_of(message: discord.Message, fleet: Fleet) -> Author:
    user = message.author
    if not (agent := fleet.agent_of(user.id)):
        return Author(str(user.id), user.display_name, Voice.BOT if user.bot else Voice.PERSON)
    roster = fleet.souls.known
    if labelled := _LABEL.match(message.content):
        agent = next((s.id for s in roster.souls.values() if s.name == labelled[1]), agent)
    return Author(agent, roster.name(agent), Voice.AGENT)


def message_of(message: discord.Message, fleet: Fleet) -> Message:
    author = author_of(message, fleet)
    parts = [_own_words(message)]
    if author.voice == Voice.AGENT and (labelled := _LABEL.match(parts[0])):
        parts[0] = parts[0][labelled.end() :]
    attachments = list(message.attachments)
    for forward in message.message_snapshots:
        quoted = "\n".join([forward.content, *_embed_lines(forward.embeds)]).strip()
        parts.append("Forwarded:\n> " + quoted.replace("\n", "\n> "))
        attachments += forward.attachments
    parts += [f"[sticker: {sticker.name}]" for sticker in message.stickers]
    is_reply = message.type == discord.MessageType.reply and message.reference
    return Message(
        id=str(message.id),
        conversation=str(message.channel.id),
        author=author,
        at=message.created_at.timestamp(),
        text=_readable("\n".join(filter(None, parts)), message, fleet),
        reply_to=str(message.reference.message_id) if is_reply and message.reference else "",
        edited=message.edited_at.timestamp() if message.edited_at else 0,
        attachments=tuple(
            Attachment(each.filename, each.url, each.size, each.content_type or "")
            for each in attachments
        ),
    )


def heard_of(message: discord.Message, fleet: Fleet, *, allowed: bool) -> Heard:
    heard = heard_in(message.channel, message.author, message_of(message, fleet), fleet)
    return replace(heard, raw=_own_words(message), allowed=allowed)


def heard_in(channel: object, author: Person, message: Message, fleet: Fleet) -> Heard:
    place = channel if isinstance(channel, GuildPlace) else None
    roles = author.roles[:0:-1] if isinstance(author, discord.Member) else []
    return Heard(
        message=message,
        conversation=conversation_of(channel, fleet, author.id),
        raw=message.text,
        language=language_of(message.text, language_in(place.guild if place else None, fleet)),
        roles=tuple(str(role.id) for role in roles),
        category=str(category_of(place) or "") if place else "",
    )


def replied_message(message: discord.Message) -> discord.Message | None:
    is_reply = message.type == discord.MessageType.reply
    replied = message.reference.resolved if is_reply and message.reference else None
    return replied if isinstance(replied, discord.Message) else None


def language_in(guild: discord.Guild | None, fleet: Fleet) -> Language:
    default = fleet.settings.language
    return language_for(guild.preferred_locale, default) if guild else default


def language_for(locale: discord.Locale, default: Language) -> Language:
    return "zh" if locale.value.startswith("zh") else default


def jump_link(conversation: Conversation, message: Message) -> str:
    """A note stands nowhere on Discord, so it leads to its conversation."""
    path = f"{conversation.server or '@me'}/{conversation.id}"
    path += f"/{message.id}" if message.id.isdecimal() else ""
    return f"https://discord.com/channels/{path}"


def _own_words(message: discord.Message) -> str:
    # A person's embeds are previews of their links; a bot's are what it has to say.
    embeds = _embed_lines(message.embeds) if message.author.bot else ()
    return "\n".join([message.content, *embeds]).strip()


def _embed_lines(embeds: list[discord.Embed]) -> Iterator[str]:
    for embed in embeds:
        fields = [f"{field.name}: {field.value}" for field in embed.fields]
        lines = [embed.author.name, embed.title, embed.url, embed.description, *fields]
        yield from filter(None, [*lines, embed.footer.text])


def _readable(text: str, message: discord.Message, fleet: Fleet) -> str:
    def name(token: re.Match[str]) -> str:
        kind, id, guild = token[1], int(token[2]), message.guild
        if kind == "#":
            channel = fleet.channel(id)
            return (
                f"#{channel.name}" if channel and _may_name(channel, message, fleet) else token[0]
            )
        named: discord.abc.User | discord.Role | None = discord.utils.get(message.mentions, id=id)
        if kind == "@&" and (role := guild and guild.get_role(id)):
            named, id = role, (role.tags and role.tags.bot_id) or 0
        if agent := fleet.agent_of(id):
            return f"@{fleet.souls.known.name(agent)}"
        return f"@{getattr(named, 'display_name', named.name)}" if named else token[0]

    return _TOKEN.sub(name, text)


def _may_name(channel: GuildPlace, message: discord.Message, fleet: Fleet) -> bool:
    """Discord hides a channel's name from whoever cannot view it, and so must the ledger."""
    if channel.id == message.channel.id:
        return True
    if channel.type == discord.ChannelType.private_thread or not fleet.is_served(channel.guild):
        return False
    if message.guild:
        public = channel.permissions_for(channel.guild.default_role).view_channel
        alike = public or _overwrites(channel) == _overwrites(message.channel)
        return alike and message.guild.id == channel.guild.id
    member = fleet.known_member(channel.guild, message.author.id)
    return bool(member and channel.permissions_for(member).view_channel)


def _overwrites(channel: object) -> dict[int, discord.PermissionOverwrite]:
    holder = channel.parent if isinstance(channel, discord.Thread) else channel
    return {target.id: each for target, each in getattr(holder, "overwrites", {}).items()}
