"""What a person does with slash commands, buttons, menus and modals."""

from dataclasses import dataclass, field

from tests.loopback.payloads import channel_json, member_json, role_json, user_json
from tests.loopback.permissions import in_channel
from tests.loopback.records import (
    DM,
    Channel,
    Json,
    Role,
    User,
    components_of,
    snowflake,
    text_of,
)

COMMAND, COMPONENT, AUTOCOMPLETE, MODAL_SUBMIT = 2, 3, 4, 5
EPHEMERAL, LOADING = 1 << 6, 1 << 7
_OPTION_TYPES = {3: str, 4: int, 5: bool, 6: User, 7: Channel, 8: Role, 10: int | float, 11: dict}


@dataclass(eq=False)
class Interaction:
    bot: User
    user: User
    channel: Channel
    source: Json | None  # the message whose component was used
    id: str = field(default_factory=snowflake)
    acknowledged: bool = False
    original: Json | None = None  # what the API calls @original
    answers: list[Json] = field(default_factory=list)  # messages made or changed, as they stand
    modal: Json | None = None
    choices: list[Json] | None = None

    @property
    def answered(self):
        """More came than a bare acknowledgement."""
        shown = any(not each["flags"] & LOADING for each in self.answers)
        return shown or self.modal is not None or self.choices is not None

    @property
    def text(self):
        return "\n".join(text_of(each) for each in self.answers)

    @property
    def private(self):
        return bool(self.answers) and all(each["flags"] & EPHEMERAL for each in self.answers)


class Interactions:
    """A part of World. Each action returns its Interaction at once; Stage's await the answer."""

    def commands(self, channel=None, user=None):
        """The (bot, command) pairs that this person's picker lists in this place."""
        channel, user = channel or self.hub, user or self.owner
        if channel.type == DM:
            bot = channel.members[1]
            return [(bot, c) for c in bot.app.commands.get(None, []) if _offered(c, context=1)]
        return [
            (bot, command)
            for bot in self.bots
            if bot.id in channel.guild.members
            for scope in (channel.guild.id, None)
            for command in bot.app.commands.get(scope, [])
            if scope or _offered(command, context=0)
            if not int(command.get("default_member_permissions") or 0) & ~in_channel(user, channel)
        ]

    def slash(self, command, channel=None, user=None, /, **options):
        """`command` is a name, with any subcommand after a space."""
        return self._command(COMMAND, command, channel, user, options)

    def autocomplete(self, command, channel=None, user=None, /, **options):
        """The last option is the one being typed."""
        return self._command(AUTOCOMPLETE, command, channel, user, options)

    def click(self, message, label, user=None):
        buttons = [c for c in components_of(message) if label in (c.get("label") or "")]
        assert buttons and not buttons[0].get("disabled"), f"no button {label!r} can be pressed"
        return self._use(message, buttons[0], user)

    def choose(self, message, *values, user=None):
        menu = next(each for each in components_of(message) if each["type"] == 3)
        return self._use(message, menu, user, values=list(values))

    def submit(self, opened, *values):
        """Fill the text inputs of the modal that an interaction opened, in order."""
        inputs = [each for each in components_of(opened.modal) if each["type"] == 4]
        rows = [
            {"type": 1, "components": [{"type": 4, "custom_id": box["custom_id"], "value": value}]}
            for box, value in zip(inputs, values, strict=True)
        ]
        data = {"custom_id": opened.modal["custom_id"], "components": rows}
        interaction = Interaction(opened.bot, opened.user, opened.channel, opened.source)
        return self._interact(interaction, MODAL_SUBMIT, data)

    def _use(self, message, component, user, **more):
        bot, channel = self.users[message["author"]["id"]], self.channels[message["channel_id"]]
        data = {"custom_id": component["custom_id"], "component_type": component["type"]} | more
        return self._interact(
            Interaction(bot, user or self.owner, channel, message), COMPONENT, data
        )

    def _command(self, kind, path, channel, user, values):
        channel, user = channel or self.hub, user or self.owner
        name, *subcommands = path.removeprefix("/").split()
        listed = [pair for pair in self.commands(channel, user) if pair[1]["name"] == name]
        assert len(listed) == 1, f"/{name} is listed {len(listed)} times here"
        bot, spec = listed[0]
        data = {key: spec[key] for key in ("id", "name", "type", "guild_id") if key in spec}
        level, data["resolved"] = data, {}
        for subcommand in subcommands:
            spec = next(each for each in spec["options"] if each["name"] == subcommand)
            level["options"] = [{"name": subcommand, "type": spec["type"]}]
            level = level["options"][0]
        known = {each["name"]: each for each in spec.get("options", [])}
        assert values.keys() <= known.keys(), f"/{path} takes only {list(known)}"
        level["options"] = [
            _option(known[key], value, channel, data["resolved"]) for key, value in values.items()
        ]
        if kind == AUTOCOMPLETE:
            level["options"][-1]["focused"] = True
        else:
            missing = [key for key in known.keys() - values.keys() if known[key].get("required")]
            assert not missing, f"/{path} needs {missing}"
        return self._interact(Interaction(bot, user, channel, None), kind, data)

    def _interact(self, interaction, kind, data):
        bot, user, channel = interaction.bot, interaction.user, interaction.channel
        self.interactions[interaction.id] = interaction
        payload = {
            "id": interaction.id,
            "token": interaction.id,
            "application_id": bot.id,
            "type": kind,
            "version": 1,
            "data": data,
            "channel_id": channel.id,
            "channel": channel_json(channel),
            "locale": user.locale,
            "app_permissions": str(in_channel(bot, channel)),
            "entitlements": [],
            "authorizing_integration_owners": {"0": channel.guild.id if channel.guild else "0"},
            "attachment_size_limit": 10 << 20,
            "context": int(channel.type == DM),
        }
        if guild := channel.guild:
            granted = {"permissions": str(in_channel(user, channel))}
            payload["member"] = member_json(guild.members[user.id]) | granted
            payload |= {"guild_id": guild.id, "guild_locale": guild.locale}
        else:
            payload["user"] = user_json(user)
        if interaction.source:
            payload["message"] = self.as_sent(interaction.source)
        self.dispatch("INTERACTION_CREATE", payload, [bot])
        return interaction


def _offered(command, context):
    if command.get("contexts") is not None:
        return context in command["contexts"]
    return context == 0 or command.get("dm_permission", True)


def _option(spec, value, channel, resolved):
    """Discord's client lets through only a value of the right type, and a listed choice."""
    assert isinstance(value, _OPTION_TYPES[spec["type"]]), f"{spec['name']} is of another type"
    if choices := spec.get("choices"):
        chosen = [each["value"] for each in choices if value in (each["name"], each["value"])]
        assert chosen, f"{spec['name']} offers only {choices}"
        value = chosen[0]
    kinds = {}
    if isinstance(value, User):
        kinds["users"] = user_json(value)
        if member := channel.guild and channel.guild.members.get(value.id):
            kinds["members"] = member_json(member)
    elif isinstance(value, Channel):
        kinds["channels"] = channel_json(value) | {"permissions": "0"}
    elif isinstance(value, Role):
        kinds["roles"] = role_json(value)
    elif isinstance(value, dict):
        kinds["attachments"] = value
    for kind, payload in kinds.items():
        value = payload.get("id", value)
        resolved.setdefault(kind, {})[value] = payload
    return {"name": spec["name"], "type": spec["type"], "value": value}
