"""Records in the form that Discord sends them."""

from tests.loopback.permissions import bits, can
from tests.loopback.records import CATEGORY, DM

OBFUSCATED = 1 << 17


def user_json(user):
    return {
        "id": user.id,
        "username": user.name,
        "global_name": user.global_name,
        "discriminator": "0",
        "avatar": None,
        "bot": user.bot,
    }


def member_json(member):
    return {
        "user": user_json(member.user),
        "nick": member.nick,
        "roles": [role.id for role in member.roles],
        "joined_at": member.joined_at,
        "flags": 0,
        "deaf": False,
        "mute": False,
    }


def role_json(role):
    return {
        "id": role.id,
        "name": role.name,
        "permissions": str(role.permissions),
        "position": int(role.id != role.guild.id),
        "colors": {"primary_color": 0},
        "hoist": False,
        "managed": role.bot is not None,
        "mentionable": True,
        "flags": 0,
    } | ({"tags": {"bot_id": role.bot.id}} if role.bot else {})


def application_json(bot):
    app = bot.app
    found = {
        "id": bot.id,
        "name": bot.name,
        "description": "",
        "icon": None,
        "verify_key": "0",
        "bot_public": app.public,
        "bot_require_code_grant": False,
        "bot": user_json(bot),
        "owner": user_json(app.owner),
        "flags": app.flags,
    }
    if not app.team:
        return found
    team_id = str(int(bot.id) - (1 << 40))
    members = [
        {"user": user_json(user), "team_id": team_id, "membership_state": 2, "role": "admin"}
        for user in dict.fromkeys([app.owner, *app.team])
    ]
    team = {"id": team_id, "name": "Developers", "icon": None, "owner_user_id": app.owner.id}
    # A team's application is owned by an account that stands for the team.
    owner = found["owner"] | {"id": team_id, "username": f"team{team_id}"}
    return found | {"owner": owner, "team": team | {"members": members}}


def thread_member_json(thread, user):
    joined = thread.archive_changed_at
    return {"id": thread.id, "user_id": user.id, "join_timestamp": joined, "flags": 0}


def channel_json(channel):
    found = {"id": channel.id, "type": channel.type, "last_message_id": channel.last_message_id}
    if channel.type == DM:
        return found | {"recipients": [user_json(channel.members[0])]}
    found |= {
        "guild_id": channel.guild.id,
        "name": channel.name,
        "parent_id": channel.parent and channel.parent.id,
        "rate_limit_per_user": 0,
        "flags": 0,
    }
    if channel.is_thread:
        return found | {
            "owner_id": (channel.members or [channel.guild.owner])[0].id,
            "message_count": len(channel.messages),
            "member_count": len(channel.members),
            "thread_metadata": {
                "archived": channel.archived,
                "locked": channel.locked,
                "auto_archive_duration": 1440,
                "archive_timestamp": channel.archive_changed_at,
            },
        }
    return found | {
        "position": 0,
        "nsfw": False,
        "topic": channel.topic,
        "bitrate": 64000,
        "user_limit": 0,
        "permission_overwrites": [
            {"id": id_, "type": int(o.for_member), "allow": str(o.allow), "deny": str(o.deny)}
            for id_, o in channel.overwrites.items()
        ],
    }


def is_shown(channel, bot, channels):
    """A category also shows when one of its channels does."""
    return can(bot, channel) or (
        channel.type == CATEGORY and any(c.parent is channel and can(bot, c) for c in channels)
    )


def channel_as_seen(channel, bot, channels):
    """The gateway sends a channel that the bot cannot view, with its details obfuscated."""
    if is_shown(channel, bot, channels):
        return channel_json(channel)
    shut = {"id": channel.guild.id, "type": 0, "allow": "0", "deny": str(bits("view_channel"))}
    blanked = {"name": "___hidden___", "topic": None, "last_message_id": None}
    return channel_json(channel) | blanked | {"flags": OBFUSCATED, "permission_overwrites": [shut]}


def guild_json(guild):
    return {
        "id": guild.id,
        "name": guild.name,
        "icon": None,
        "owner_id": guild.owner.id,
        "roles": [role_json(role) for role in guild.roles.values()],
        "preferred_locale": guild.locale,
        "emojis": [],
        "stickers": [],
        "features": [],
        "verification_level": 0,
        "default_message_notifications": 0,
        "explicit_content_filter": 0,
        "mfa_level": 0,
        "premium_tier": 0,
        "nsfw_level": 0,
        "afk_timeout": 300,
        "system_channel_flags": 0,
    }


def guild_create_json(guild, channels, bot):
    """Every channel, but only the open threads that the bot sees, and no member but itself."""
    threads = [each for each in channels if each.is_thread and not each.archived]
    return guild_json(guild) | {
        "large": False,
        "joined_at": guild.members[bot.id].joined_at,
        "member_count": len(guild.members),
        "members": [member_json(guild.members[bot.id])],
        "presences": [],
        "voice_states": [],
        "channels": [channel_as_seen(c, bot, channels) for c in channels if not c.is_thread],
        "threads": [thread_json(each, bot) for each in threads if can(bot, each)],
    }


def thread_json(thread, viewer):
    joined = {"member": thread_member_json(thread, viewer)} if viewer in thread.members else {}
    return channel_json(thread) | joined
