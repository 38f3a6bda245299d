"""Discord's permission algorithm. Only the bits' names come from discord.py."""

from discord import Permissions

from tests.loopback.records import DM, PRIVATE_THREAD, Overwrite, User

ALL = Permissions.all().value


def bits(*names):
    return Permissions(**dict.fromkeys(names, True)).value


TALKING = bits(
    "view_channel",
    "send_messages",
    "read_message_history",
    "send_messages_in_threads",
    "add_reactions",
    "embed_links",
    "attach_files",
    "change_nickname",
    "create_public_threads",
)
EVERYDAY = TALKING | bits("use_application_commands", "create_private_threads")


def overwrite_for(target, **choices):
    return Overwrite(
        for_member=isinstance(target, User),
        allow=bits(*(name for name, allowed in choices.items() if allowed)),
        deny=bits(*(name for name, allowed in choices.items() if not allowed)),
    )


def in_guild(user, guild):
    member = guild.members.get(user.id)
    if member is None:
        return 0
    granted = guild.everyone.permissions
    for role in member.roles:
        granted |= role.permissions
    return ALL if user is guild.owner or granted & bits("administrator") else granted


def in_channel(user, channel):
    if channel.type == DM:
        return TALKING if user in channel.members else 0
    if channel.is_thread:
        granted = in_channel(user, channel.parent)
        shut_out = channel.type == PRIVATE_THREAD and user not in channel.members
        return 0 if shut_out and not granted & bits("manage_threads") else granted
    granted, member = in_guild(user, channel.guild), channel.guild.members.get(user.id)
    if member is None or granted == ALL:
        return granted
    for targets in ([channel.guild.everyone], member.roles, [user]):
        layer = [channel.overwrites[each.id] for each in targets if each.id in channel.overwrites]
        for overwrite in layer:
            granted &= ~overwrite.deny
        for overwrite in layer:
            granted |= overwrite.allow
    return granted if granted & Permissions.view_channel.flag else 0


def can(user, channel, *names):
    """Whether the user sees the channel, and holds these permissions in it."""
    wanted = bits("view_channel", *names)
    return in_channel(user, channel) & wanted == wanted
