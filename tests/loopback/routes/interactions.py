"""A bot's answers to an interaction."""

from tests.loopback.interactions import EPHEMERAL, LOADING
from tests.loopback.routes.request import Refusal, Routes, check_components, require, visible_parts

routes = Routes()
MESSAGE, DEFER, DEFER_UPDATE, UPDATE, CHOICES, MODAL = 4, 5, 6, 7, 8, 9


@routes.add("POST", r"/interactions/\d+/{}/callback")
def acknowledge(request, token):
    interaction = request.world.interactions.get(token)
    if interaction is None:
        raise Refusal(404, 10062, "Unknown interaction")
    if interaction.acknowledged:
        raise Refusal(400, 40060, "Interaction has already been acknowledged.")
    kind, data = request.body["type"], request.body.get("data") or {}
    if kind == MESSAGE:
        interaction.original = _create(request, interaction, data, visible_parts(data))
    elif kind == DEFER:
        thinking = {"flags": data.get("flags", 0) | LOADING}
        interaction.original = _create(request, interaction, data, thinking)
    elif kind in (DEFER_UPDATE, UPDATE):
        require(interaction.source, "only a component's message can be updated")
        interaction.original = interaction.source
        if kind == UPDATE:
            _change(request, interaction, interaction.source, data)
    elif kind == CHOICES:
        require(len(data["choices"]) <= 25, "more than 25 choices")
        require(all(1 <= len(each["name"]) <= 100 for each in data["choices"]), "a choice's name")
        interaction.choices = data["choices"]
    elif kind == MODAL:
        require(1 <= len(data["title"]) <= 45, "title must be between 1 and 45 in length")
        check_components(data)
        interaction.modal = data
    interaction.acknowledged = True
    summary, resource = {"id": interaction.id, "type": 2}, {"type": kind}
    if kind in (MESSAGE, DEFER, UPDATE):
        resource["message"] = request.world.as_sent(interaction.original)
        summary["response_message_id"] = interaction.original["id"]
    return {"interaction": summary, "resource": resource}


@routes.add("POST", r"/webhooks/\d+/{}")
def follow_up(request, token):
    interaction = _acknowledged(request, token)
    if interaction.original and interaction.original["flags"] & LOADING:
        # The first follow-up replaces "thinking", and is as private as that was.
        return _change(request, interaction, interaction.original, request.body)
    return _create(request, interaction, request.body, visible_parts(request.body))


@routes.add("GET PATCH DELETE", r"/webhooks/\d+/{}/messages/(@original|\d+)")
def answer(request, token, which):
    interaction = _acknowledged(request, token)
    known = {each["id"]: each for each in interaction.answers} | {"@original": interaction.original}
    if not (message := known.get(which)):
        raise Refusal(404, 10008, "Unknown Message")
    if request.method == "GET":
        return request.world.as_sent(message)
    if request.method == "PATCH":
        return _change(request, interaction, message, request.body)
    interaction.answers = [each for each in interaction.answers if each is not message]
    if message["id"] in interaction.channel.messages:
        request.world.delete(message)
    return None


def _acknowledged(request, token):
    interaction = request.world.interactions.get(token)
    if interaction is None or not interaction.acknowledged:
        raise Refusal(404, 10015, "Unknown Webhook")
    return interaction


def _create(request, interaction, body, parts):
    world, bot = request.world, interaction.bot
    make = world.compose if parts.get("flags", 0) & EPHEMERAL else world.say
    marks = {
        "type": 0 if interaction.source else 20,
        "webhook_id": bot.id,
        "application_id": bot.id,
    }
    content, allowed = parts.pop("content", ""), body.get("allowed_mentions")
    message = make(content, interaction.channel, bot, allowed=allowed, **parts | marks)
    interaction.answers.append(message)
    world.note("answer", bot, interaction.channel, message)
    return message


def _change(request, interaction, message, body):
    parts = visible_parts(body, message)
    flags = parts.get("flags", message["flags"]) & ~(EPHEMERAL | LOADING)
    parts["flags"] = flags | message["flags"] & EPHEMERAL
    request.world.edit(message, allowed=body.get("allowed_mentions"), **parts)
    if message not in interaction.answers:
        interaction.answers.append(message)
    request.world.note("answer", interaction.bot, interaction.channel, message)
    return request.world.as_sent(message)
