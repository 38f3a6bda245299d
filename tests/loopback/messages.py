"""Writing, editing and deleting messages."""

import re
from urllib.parse import quote

from tests.loopback.payloads import member_json, user_json
from tests.loopback.permissions import can
from tests.loopback.records import User, snowflake, timestamp

REPLY, FORWARD = 0, 1


class Messages:
    """A part of World. A message goes to the hub, from the owner, unless told otherwise."""

    def say(self, content, channel=None, author=None, **more):
        """Post a message. `more` is as for `compose`."""
        channel, author = channel or self.hub, author or self.owner
        message = self.compose(content, channel, author, **more)
        if channel.archived:
            self.edit_channel(channel, archived=False)
        if channel.is_thread:  # writing in a thread, or being mentioned in it, joins it
            for user in (author, *(self.users[each["id"]] for each in message["mentions"])):
                if can(user, channel.parent):
                    self.add_to_thread(channel, user)
        channel.messages[message["id"]] = message
        channel.last_message_id = max(message["id"], channel.last_message_id or "0", key=int)
        self.announce(message)
        return message

    def compose(self, content, channel, author, *, reply_to=None, ago=0, allowed=None, **more):
        """`ago` backdates it by seconds. `more` sets fields: embeds, attachments, type..."""
        message = {
            "id": snowflake(ago),
            "channel_id": channel.id,
            "author": user_json(author),
            "type": 0,
            "content": content,
            "timestamp": timestamp(ago),
            "edited_timestamp": None,
            "tts": False,
            "pinned": False,
            "flags": 0,
            "attachments": [],
            "embeds": [],
            "components": [],
        }
        if reply_to:
            message |= {"type": 19, "message_reference": self.reference_to(reply_to)}
        return message | self._mentions(content, allowed, reply_to) | more

    def webhook(self, name):
        """An author for `say` that is a webhook, and no member."""
        hook = User(name, bot=True)
        self.webhooks.add(hook.id)
        return hook

    def forward(self, original, channel=None, author=None):
        kept = ("type", "content", "embeds", "attachments", "timestamp", "edited_timestamp")
        kept += ("flags", "mentions", "mention_roles", "components")
        return self.say(
            "",
            channel,
            author,
            flags=1 << 14,
            message_reference=self.reference_to(original) | {"type": FORWARD},
            message_snapshots=[{"message": {key: original[key] for key in kept}}],
        )

    def attachment(self, name, data, content_type=None):
        """For `say(..., attachments=[...])`."""
        file_id = snowflake()
        self.files[file_id] = data.encode() if isinstance(data, str) else data
        url = f"{self.origin}/attachments/{file_id}/{quote(name)}"
        found = {"id": file_id, "filename": name, "size": len(self.files[file_id])}
        typed = {"content_type": content_type} if content_type else {}
        return found | {"url": url, "proxy_url": url} | typed

    def files_of(self, message):
        return {each["filename"]: self.files[each["id"]] for each in message["attachments"]}

    def edit(self, message, content=None, *, allowed=None, **changes):
        if content is not None:
            changes |= {"content": content, "edited_timestamp": timestamp()}
            changes |= self._mentions(content, allowed, self._referenced(message))
        message |= changes
        if message["id"] in self.channels[message["channel_id"]].messages:  # else ephemeral
            self.announce(message, "MESSAGE_UPDATE")

    def delete(self, *messages):
        """Several messages of one channel go in one bulk event."""
        channel, ids = self.channels[messages[0]["channel_id"]], [m["id"] for m in messages]
        for message_id in ids:
            del channel.messages[message_id]
        if len(ids) == 1:
            self.tell(channel, "MESSAGE_DELETE", {"id": ids[0], "channel_id": channel.id})
        else:
            self.tell(channel, "MESSAGE_DELETE_BULK", {"ids": ids, "channel_id": channel.id})

    def announce(self, message, event="MESSAGE_CREATE"):
        """Send a message's event. Call it again to repeat one, as Discord may."""
        channel = self.channels[message["channel_id"]]
        data = self.as_sent(message) | {"channel_type": channel.type}
        if member := channel.guild and channel.guild.members.get(message["author"]["id"]):
            data["member"] = {k: v for k, v in member_json(member).items() if k != "user"}
        self.tell(channel, event, data)

    def as_sent(self, message):
        """With what it replies to as that stands now: null, once deleted."""
        found = dict(message)
        if message["author"]["id"] in self.webhooks:
            found["webhook_id"] = message["author"]["id"]
        if message["type"] in (19, 21):
            found["referenced_message"] = self._referenced(message)
        return found

    def reference_to(self, message):
        channel = self.channels[message["channel_id"]]
        where = {"guild_id": channel.guild.id} if channel.guild else {}
        return {"type": REPLY, "message_id": message["id"], "channel_id": channel.id} | where

    def link_to(self, message):
        where = self.reference_to(message).get("guild_id", "@me")
        return f"https://discord.com/channels/{where}/{message['channel_id']}/{message['id']}"

    def _referenced(self, message):
        reference = message.get("message_reference") or {}
        channel = self.channels.get(reference.get("channel_id"))
        return channel and channel.messages.get(reference["message_id"])

    def _mentions(self, content, allowed, replied):
        def pinged(kind, pattern):
            found = re.findall(pattern, content)
            if allowed is None or kind in allowed.get("parse", []):
                return found
            return [each for each in found if each in map(str, allowed.get(kind, []))]

        users = pinged("users", r"<@!?(\d+)>")
        if replied and (allowed is None or allowed.get("replied_user")):
            users.append(replied["author"]["id"])
        return {
            "mentions": [user_json(self.users[i]) for i in dict.fromkeys(users) if i in self.users],
            "mention_roles": pinged("roles", r"<@&(\d+)>"),
            "mention_everyone": bool(pinged("everyone", "@everyone|@here")),
        }
