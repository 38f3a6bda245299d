"""Messages, history, typing and reactions."""

import time

from tests.loopback.permissions import can
from tests.loopback.records import CATEGORY, DM, FORUM
from tests.loopback.routes.request import Refusal, Routes, permitted, require, visible_parts

routes = Routes()


def _writable(request, channel_id):
    channel = request.channel(channel_id)
    if channel.type in (FORUM, CATEGORY):
        raise Refusal(400, 50008, "Cannot send messages in a non-text channel")
    if channel.type == DM and not channel.members[0].accepts_dms:
        raise Refusal(403, 50007, "Cannot send messages to this user")
    if channel.locked and not can(request.bot, channel, "manage_threads"):
        raise Refusal(403, 160005, "Thread is locked")
    needed = "send_messages_in_threads" if channel.is_thread else "send_messages"
    permitted(can(request.bot, channel, needed))
    return channel


def _refuse_archived(channel):
    if channel.archived:
        raise Refusal(400, 50083, "Thread is archived")


def _as_fetched(request, message):
    """A nonce is only echoed, never stored."""
    return {key: each for key, each in request.world.as_sent(message).items() if key != "nonce"}


@routes.add("POST", "/channels/{}/typing")
def typing(request, channel_id):
    request.world.note("typing", request.bot, _writable(request, channel_id), {})


@routes.add("GET", "/channels/{}/messages")
def history(request, channel_id):
    channel, query = request.channel(channel_id), request.query
    limit = int(query.get("limit", 50))
    require(1 <= limit <= 100, "limit must be between 1 and 100")
    if not can(request.bot, channel, "read_message_history"):
        return []
    ids = sorted(map(int, channel.messages))
    if "around" in query:
        middle = sum(each < int(query["around"]) for each in ids)
        page = ids[max(0, middle - limit // 2) :][:limit]
    elif "after" in query:
        page = [each for each in ids if each > int(query["after"])][:limit]
    else:
        page = [each for each in ids if each < int(query.get("before", 1 << 64))][-limit:]
    return [_as_fetched(request, channel.messages[str(each)]) for each in reversed(page)]


@routes.add("GET", "/channels/{}/messages/{}")
def message(request, channel_id, message_id):
    return _as_fetched(request, request.message(channel_id, message_id, "read_message_history")[1])


@routes.add("POST", "/channels/{}/messages")
def post_message(request, channel_id):
    world, bot, body = request.world, request.bot, request.body
    channel, parts = _writable(request, channel_id), visible_parts(body)
    permitted(not parts.get("attachments") or can(bot, channel, "attach_files"))
    nonce = str(body.get("nonce") or "")
    require(len(nonce) <= 25, "nonce must be 25 or fewer in length")
    if body.get("enforce_nonce") and (earlier := _sent_with(request, nonce)):
        return world.as_sent(earlier)
    sent = world.say(
        parts.pop("content", ""),
        channel,
        bot,
        reply_to=_replied_to(request, channel),
        allowed=body.get("allowed_mentions"),
        **parts | ({"nonce": body["nonce"]} if nonce else {}),
    )
    if nonce:
        request.server.nonces[bot, nonce] = (time.monotonic(), channel, sent["id"])
    world.note("create", bot, channel, sent)
    return world.as_sent(sent)


def _sent_with(request, nonce):
    at, channel, message_id = request.server.nonces.get((request.bot, nonce), (0, None, ""))
    fresh = channel and time.monotonic() - at < request.server.nonce_seconds
    return fresh and channel.messages.get(message_id)


def _replied_to(request, channel):
    if not (reference := request.body.get("message_reference")):
        return None
    if not can(request.bot, channel, "read_message_history"):
        raise Refusal(403, 160002, "Cannot reply without permission to read message history")
    found = channel.messages.get(str(reference["message_id"]))
    require(found or not reference.get("fail_if_not_exists", True), "message_reference is unknown")
    return found


@routes.add("PATCH", "/channels/{}/messages/{}")
def edit_message(request, channel_id, message_id):
    channel, found = request.message(channel_id, message_id)
    if found["author"]["id"] != request.bot.id:
        raise Refusal(403, 50005, "Cannot edit a message authored by another user")
    _refuse_archived(channel)
    allowed = request.body.get("allowed_mentions")
    request.world.edit(found, allowed=allowed, **visible_parts(request.body, found))
    request.world.note("edit", request.bot, channel, found)
    return _as_fetched(request, found)


@routes.add("DELETE", "/channels/{}/messages/{}")
def delete_message(request, channel_id, message_id):
    channel, found = request.message(channel_id, message_id)
    own = found["author"]["id"] == request.bot.id
    permitted(own or can(request.bot, channel, "manage_messages"))
    request.world.delete(found)
    request.world.note("delete", request.bot, channel, found)


@routes.add("PUT DELETE", "/channels/{}/messages/{}/reactions/([^/]+)/@me")
def react(request, channel_id, message_id, emoji):
    channel, _ = request.message(channel_id, message_id, "read_message_history", "add_reactions")
    _refuse_archived(channel)
    reaction = {"id": message_id, "emoji": emoji, "added": request.method == "PUT"}
    request.world.note("react", request.bot, channel, reaction)
