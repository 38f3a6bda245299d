"""Users, applications, their commands, servers and members."""

import re

from tests.loopback import payloads
from tests.loopback.permissions import bits, in_guild
from tests.loopback.records import snowflake
from tests.loopback.routes.request import Refusal, Routes, permitted, require

routes = Routes()
LIMITED_FLAGS = 1 << 13 | 1 << 15 | 1 << 19  # the only ones that a bot may set itself


@routes.add("GET", "/gateway(?:/bot)?")
def gateway(request):
    left = 1000 - request.server.gateway.identifies[request.bot]
    limit = {"total": 1000, "remaining": left, "reset_after": 1, "max_concurrency": 1}
    return {"url": request.server.gateway.url, "shards": 1, "session_start_limit": limit}


@routes.add("GET", "/users/@me")
def me(request):
    return payloads.user_json(request.bot)


@routes.add("GET", "/users/{}")
def user(request, user_id):
    if user_id not in request.world.users:
        raise Refusal(404, 10013, "Unknown User")
    return payloads.user_json(request.world.users[user_id])


@routes.add("POST", "/users/@me/channels")
def open_dm(request):
    person = user(request, str(request.body["recipient_id"]))
    return payloads.channel_json(request.world.dm(request.world.users[person["id"]], request.bot))


@routes.add("GET", "/users/@me/guilds")
def my_guilds(request):
    return [
        {"id": each.id, "name": each.name, "icon": None, "features": [], "owner": False}
        | {"permissions": str(in_guild(request.bot, each))}
        for each in request.world.guilds_of(request.bot)
        if int(each.id) > int(request.query.get("after", 0))
    ]


@routes.add("GET", "(?:/oauth2)?/applications/@me")
def application(request):
    return payloads.application_json(request.bot)


@routes.add("PATCH", "/applications/@me")
def edit_application(request):
    app = request.bot.app
    if "flags" in request.body:
        permitted(app.may_set_flags)
        app.flags = app.flags & ~LIMITED_FLAGS | request.body["flags"] & LIMITED_FLAGS
    return application(request)


@routes.add("GET", r"/applications/\d+(?:/guilds/{})?/commands")
def commands(request, guild_id):
    return request.bot.app.commands.get(guild_id, [])


@routes.add("PUT", r"/applications/\d+(?:/guilds/{})?/commands")
def sync_commands(request, guild_id):
    if guild_id:
        request.guild(guild_id)
    for command in request.body:
        _check_command(command)
    ids = {each["name"]: each["id"] for each in commands(request, guild_id)}
    stamp = {"application_id": request.bot.id, "version": snowflake()}
    stamp |= {"guild_id": guild_id} if guild_id else {}
    request.bot.app.commands[guild_id] = [
        {"type": 1} | each | stamp | {"id": ids.get(each["name"]) or snowflake()}
        for each in request.body
    ]
    return commands(request, guild_id)


def _check_command(spec):
    for name in (spec["name"], *(spec.get("name_localizations") or {}).values()):
        require(re.fullmatch(r"[-\w]{1,32}", name) and name == name.lower(), f"name {name!r}")
    for text in (spec["description"], *(spec.get("description_localizations") or {}).values()):
        require(1 <= len(text) <= 100, f"the description of {spec['name']} must be 1 to 100 long")
    for option in spec.get("options", []):
        _check_command(option)


@routes.add("GET", "/guilds/{}")
def guild(request, guild_id):
    return payloads.guild_json(request.guild(guild_id))


@routes.add("GET", "/guilds/{}/roles")
def roles(request, guild_id):
    return guild(request, guild_id)["roles"]


@routes.add("GET", "/guilds/{}/members")
def members(request, guild_id):
    raise Refusal(403, 50001, "Missing Access")  # listing needs the members intent


@routes.add("GET", "/guilds/{}/members/{}")
def member(request, guild_id, user_id):
    found = request.guild(guild_id).members.get(user_id)
    if found is None:
        raise Refusal(404, 10007, "Unknown Member")
    return payloads.member_json(found)


@routes.add("PATCH", "/guilds/{}/members/@me(?:/nick)?")
def set_nick(request, guild_id):
    where = request.guild(guild_id)
    permitted(in_guild(request.bot, where) & bits("change_nickname"))
    require(len(request.body["nick"] or "") <= 32, "nick must be 32 or fewer in length")
    request.world.set_nick(request.bot, request.body["nick"] or None, where)
    return member(request, guild_id, request.bot.id)
