"""All of Discord as data. A test changes it as people would, and reads what the bots did."""

from tests.loopback.channels import Channels
from tests.loopback.guilds import Guilds
from tests.loopback.interactions import Interactions
from tests.loopback.messages import Messages
from tests.loopback.records import DAY, Event, snowflake, text_of


class World(Guilds, Channels, Messages, Interactions):
    """It starts as one server, `guild`, with its `owner`, a `colleague` and the channel `hub`."""

    def __init__(self):
        self.origin = ""  # set by the server, like `dispatch`
        self.dispatch = lambda event, data, bots: None
        self.users, self.guilds, self.channels, self.interactions, self.files = {}, {}, {}, {}, {}
        self.webhooks = set()
        self.bots = []
        self.events = []
        self.owner = self.add_user("owner", member=False)  # of the bots' applications too
        self.guild = self.add_guild("Workshop")
        self.colleague = self.add_user("colleague")
        self.hub = self.add_channel("agent-hub", id=snowflake(365 * DAY))

    def note(self, kind, bot, channel, message):
        self.events.append(Event(kind, bot, channel, dict(message)))

    def posts(self, channel=None, by=None):
        """What our bots have standing in a channel (default: anywhere), oldest first."""
        authors = {bot.id for bot in ([by] if by else self.bots)}
        found = [
            message
            for each in ([channel] if channel else self.channels.values())
            for message in each.messages.values()
            if message["author"]["id"] in authors and message["type"] != 21
        ]
        return sorted(found, key=lambda message: int(message["id"]))

    def texts(self, channel=None, by=None):
        return [text_of(message) for message in self.posts(channel, by)]

    def speakers(self, channel=None):
        """The agent behind each of `posts`."""
        return [self.users[message["author"]["id"]].agent for message in self.posts(channel)]

    def showing(self, text, channel=None, by=None):
        return [message for message in self.posts(channel, by) if text in text_of(message)]

    def ever_shown(self, channel=None):
        """Every text that stood on screen at any moment, previews included."""
        events = [event for event in self.events if channel in (None, event.channel)]
        return "\n".join(text_of(event.message) for event in events)
