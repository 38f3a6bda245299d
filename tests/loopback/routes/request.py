"""What every route needs: who asks, look-ups that refuse as Discord does, and form checks."""

import re
from dataclasses import dataclass
from typing import Any

from tests.loopback.permissions import can
from tests.loopback.records import Json, User, components_of
from tests.loopback.world import World

UPLOAD_LIMIT = 10 << 20


class Refusal(Exception):
    def __init__(self, status, code, message):
        self.status, self.body = status, {"code": code, "message": message}


class Routes(list):
    def add(self, methods, path):
        """In `path`, a regular expression, each `{}` is an id."""

        def register(handler):
            self.append((methods.split(), re.compile(path.replace("{}", r"(\d+)")), handler))
            return handler

        return register


def require(holds, otherwise):
    if not holds:
        raise Refusal(400, 50035, f"Invalid Form Body: {otherwise}")


def permitted(holds):
    if not holds:
        raise Refusal(403, 50013, "Missing Permissions")


@dataclass
class Request:
    server: Any
    world: World
    bot: User | None
    method: str
    query: dict[str, str]
    body: Any

    def guild(self, guild_id):
        guild = self.world.guilds.get(guild_id)
        if guild is None or self.bot.id not in guild.members:
            raise Refusal(404, 10004, "Unknown Guild")
        return guild

    def channel(self, channel_id, *permissions):
        channel = self.world.channels.get(channel_id)
        if channel is None:
            raise Refusal(404, 10003, "Unknown Channel")
        if not can(self.bot, channel):
            raise Refusal(403, 50001, "Missing Access")
        permitted(can(self.bot, channel, *permissions))
        return channel

    def message(self, channel_id, message_id, *permissions):
        channel = self.channel(channel_id, *permissions)
        if message_id not in channel.messages:
            raise Refusal(404, 10008, "Unknown Message")
        return channel, channel.messages[message_id]


def visible_parts(body, former=None):
    """The checked fields of a new message, or those that an edit changes in `former`."""
    parts: Json = {key: body[key] or [] for key in ("embeds", "components") if key in body}
    if "content" in body:
        require(len(body["content"] or "") <= 2000, "content must be 2000 or fewer in length")
        parts["content"] = (body["content"] or "").strip()
    if "attachments" in body:
        had = {each["id"]: each for each in (former or {}).get("attachments", [])}
        named = [had.get(str(each["id"]), each) for each in body["attachments"] or []]
        parts["attachments"] = [each for each in named if "url" in each]
        require(len(parts["attachments"]) <= 10, "at most 10 attachments")
        if any(each["size"] > UPLOAD_LIMIT for each in parts["attachments"]):
            raise Refusal(413, 40005, "Request entity too large")
    if body.get("flags") is not None:
        parts["flags"] = body["flags"]
    check_components(parts)
    whole = (former or {}) | parts
    if not any(whole.get(key) for key in ("content", "embeds", "components", "attachments")):
        raise Refusal(400, 50006, "Cannot send an empty message")
    return parts


def check_components(holder):
    for each in components_of(holder):
        require(len(each.get("custom_id", "")) <= 100, "custom_id is longer than 100")
        require(len(each.get("label") or "") <= (80 if each["type"] == 2 else 45), "label too long")
        require(len(each.get("value") or "") <= 4000, "value is longer than 4000")
        require(len(each.get("options", [])) <= 25, "more than 25 options")
