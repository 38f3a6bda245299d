"""Channels and threads."""

from datetime import datetime

from tests.loopback.payloads import OBFUSCATED, channel_json, thread_json, thread_member_json
from tests.loopback.permissions import ALL, bits, can, in_channel, in_guild
from tests.loopback.records import FORUM, PRIVATE_THREAD, PUBLIC_THREAD, TEXT, Overwrite
from tests.loopback.routes.request import Refusal, Routes, permitted, require, visible_parts

routes = Routes()


@routes.add("GET", "/guilds/{}/channels")
def guild_channels(request, guild_id):
    channels = request.world.guild_as_seen(request.guild(guild_id), request.bot)["channels"]
    return [each for each in channels if not each["flags"] & OBFUSCATED]


@routes.add("GET", "/guilds/{}/threads/active")
def active_threads(request, guild_id):
    threads = request.world.guild_as_seen(request.guild(guild_id), request.bot)["threads"]
    return {"threads": threads, "members": [each["member"] for each in threads if "member" in each]}


@routes.add("POST", "/guilds/{}/channels")
def create_channel(request, guild_id):
    guild, body = request.guild(guild_id), request.body
    held = in_guild(request.bot, guild)
    permitted(held & bits("manage_channels"))
    overwrites = {
        str(each["id"]): _overwrite(each, held) for each in body.get("permission_overwrites", [])
    }
    created = request.world.add_channel(
        body["name"],
        guild=guild,
        type=body.get("type", TEXT),
        topic=body.get("topic"),
        parent=request.world.channels.get(str(body.get("parent_id"))),
        overwrites=overwrites,
    )
    return channel_json(created)


@routes.add("PUT", "/channels/{}/permissions/{}")
def set_overwrite(request, channel_id, target_id):
    where = request.channel(channel_id, "manage_roles")
    changed = {target_id: _overwrite(request.body, in_channel(request.bot, where))}
    request.world.edit_channel(where, overwrites=where.overwrites | changed)


def _overwrite(body, held):
    """A bot can allow or deny only what it holds itself."""
    allow, deny = int(body.get("allow", 0)), int(body.get("deny", 0))
    permitted(held == ALL or not (allow | deny) & ~held)
    return Overwrite(body["type"] == 1, allow, deny)


@routes.add("GET", "/channels/{}")
def channel(request, channel_id):
    found = request.channel(channel_id)
    return thread_json(found, request.bot) if found.is_thread else channel_json(found)


@routes.add("PATCH", "/channels/{}")
def edit_channel(request, channel_id):
    found = request.channel(channel_id)
    changes = {
        k: v for k, v in request.body.items() if k in ("name", "topic", "archived", "locked")
    }
    if not found.is_thread:
        permitted(can(request.bot, found, "manage_channels"))
    elif not can(request.bot, found, "manage_threads"):
        reopening = changes == {"archived": False}
        permitted(not found.locked and (reopening or found.members[:1] == [request.bot]))
    request.world.edit_channel(found, **changes)
    return channel_json(found)


@routes.add("POST", "/channels/{}(?:/messages/{})?/threads")
def start_thread(request, channel_id, message_id):
    world, bot, body = request.world, request.bot, request.body
    parent = request.channel(channel_id)
    if parent.type not in (TEXT, FORUM):
        raise Refusal(400, 50024, "Cannot execute action on this channel type")
    require(1 <= len(body["name"]) <= 100, "name must be between 1 and 100 in length")
    if parent.type == FORUM:
        permitted(can(bot, parent, "send_messages"))
        parts = {"content": ""} | visible_parts(body["message"])
        post = world.forum_post(parent, body["name"], author=bot, **parts)
        return channel_json(post) | {"message": post.messages[post.id]}
    private = not message_id and body.get("type", PRIVATE_THREAD) == PRIVATE_THREAD
    permitted(can(bot, parent, "create_private_threads" if private else "create_public_threads"))
    if message_id in world.channels:
        raise Refusal(400, 160004, "A thread has already been created for this message")
    starter = message_id and request.message(channel_id, message_id)[1]
    only = [bot] if private else None
    return channel_json(world.thread(body["name"], parent, only=only, starter=starter, author=bot))


@routes.add("GET", "/channels/{}(/users/@me)?/threads/archived/(public|private)")
def archived_threads(request, channel_id, joined, kind):
    parent = request.channel(channel_id, "read_message_history")
    permitted(kind == "public" or joined or can(request.bot, parent, "manage_threads"))
    wanted = PUBLIC_THREAD if kind == "public" else PRIVATE_THREAD
    threads = [
        each
        for each in request.world.children(parent)
        if each.archived and each.type == wanted and (not joined or request.bot in each.members)
    ]
    read = int if joined else datetime.fromisoformat  # joined ones are paged by id
    places = {each: read(each.id if joined else each.archive_changed_at) for each in threads}
    if before := request.query.get("before"):
        threads = [each for each in threads if places[each] < read(before)]
    threads.sort(key=places.get, reverse=True)
    limit = int(request.query.get("limit", 50))
    page = [channel_json(each) for each in threads[:limit]]
    return {"threads": page, "members": [], "has_more": len(threads) > limit}


@routes.add("PUT POST", r"/channels/{}/thread-members/(@me|\d+)")
def join_thread(request, channel_id, who):
    thread = request.channel(channel_id)
    if thread.archived:
        raise Refusal(400, 50083, "Thread is archived")
    request.world.add_to_thread(thread, request.bot if who == "@me" else request.world.users[who])


@routes.add("GET", "/channels/{}/thread-members")
def thread_members(request, channel_id):
    raise Refusal(403, 50001, "Missing Access")  # listing needs the members intent


@routes.add("GET", "/channels/{}/thread-members/{}")
def thread_member(request, channel_id, user_id):
    thread, user = request.channel(channel_id), request.world.users.get(user_id)
    if user not in thread.members:
        raise Refusal(404, 10007, "Unknown Member")
    return thread_member_json(thread, user)
