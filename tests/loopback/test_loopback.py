"""The loopback against bare discord.py and openai clients, so that other tests can trust it."""

import asyncio
import io
import random

import discord
import openai
import pytest
from discord import app_commands

from tests.loopback import CATEGORY, FORUM, LOST, Reply, bits, can, redirect, until


@pytest.fixture
async def client(stage):
    redirect(stage.discord.origin)
    intents = discord.Intents(guilds=True, messages=True, message_content=True)
    async with discord.Client(intents=intents, guild_ready_timeout=0.01) as bare:
        bare.tree = app_commands.CommandTree(bare)
        await bare.login(stage.lead.token)
        connection = asyncio.create_task(bare.connect())
        await bare.wait_until_ready()
        yield bare
        connection.cancel()


def cached(client, channel):
    return until(lambda: client.get_channel(int(channel.id)))


async def test_messages_of_every_kind_arrive(stage, client):
    world = stage.world
    first = world.say("plain", attachments=[world.attachment("a b.txt", "inside")])
    world.say("reply", reply_to=first)
    world.forward(first)
    world.say("", author=world.webhook("CI"), embeds=[{"title": "red"}])
    world.say("private", world.dm(world.owner, stage.lead))
    world.say("unseen", world.thread("closed", only=[world.owner]))
    post = world.forum_post(world.add_channel("ideas", type=FORUM), "title", "opening")
    await until(lambda: len(client.cached_messages) == 6)
    plain, reply, forward, hook, private, opening = client.cached_messages
    assert await plain.attachments[0].read() == b"inside"
    assert reply.reference.resolved.content == forward.message_snapshots[0].content == "plain"
    assert hook.webhook_id and hook.embeds[0].title == "red"
    assert private.guild is None
    assert opening.id == opening.channel.id == int(post.id)

    sent = await plain.reply("here", file=discord.File(io.BytesIO(b"diff"), "fix.patch"), nonce="n")
    assert (await plain.channel.send("again", nonce="n")).id == sent.id
    assert world.files_of(world.posts(world.hub)[0]) == {"fix.patch": b"diff"}
    assert len([each async for each in plain.channel.history()]) == 5


async def test_permissions_agree_with_discord_py(stage, client):
    world, dice = stage.world, random.Random(1)
    names = ["view_channel", "send_messages", "read_message_history"]
    roles = [world.add_role(f"role {n}", world.colleague) for n in range(2)]
    category = world.add_channel("work", type=CATEGORY)
    channels = [world.add_channel(f"c{n}", parent=category) for n in range(40)]
    for channel in channels:
        world.overwrite(channel, stage.lead, view_channel=True)
        for target in dice.sample([*roles, world.guild.everyone, world.colleague], 3):
            world.overwrite(
                channel, target, **{n: dice.random() < 0.5 for n in dice.sample(names, 2)}
            )
    last = await cached(client, world.add_channel("last"))
    member = await last.guild.fetch_member(int(world.colleague.id))
    for channel in channels:
        theirs = client.get_channel(int(channel.id)).permissions_for(member)
        for name in names:
            assert can(world.colleague, channel, name) == getattr(theirs, name)


async def test_a_channel_is_obfuscated_until_the_bot_may_view_it(stage, client):
    world = stage.world
    staff = world.add_role("staff")
    private = world.add_channel("payroll", only=[staff])
    thread = world.thread("bonuses", private)
    seen = await cached(client, private)
    assert seen.name != "payroll" and len(await seen.guild.fetch_channels()) == 1
    world.give_role(stage.lead, staff)
    await cached(client, thread)
    assert seen.name == "payroll"


async def test_threads_channels_and_faults(stage, client):
    world = stage.world
    hub = await cached(client, world.hub)
    thread = await (await hub.send("root")).create_thread(name="branch")
    inside = await thread.send("leaf")
    world.edit_channel(world.channels[str(thread.id)], archived=True)
    assert [each.id async for each in hub.archived_threads()] == [thread.id]
    with pytest.raises(discord.HTTPException, match="50083"):
        await inside.edit(content="late")
    await thread.send("reopens")
    world.edit_channel(world.channels[str(thread.id)], locked=True)
    with pytest.raises(discord.Forbidden, match="160005"):
        await thread.send("shut")

    with pytest.raises(discord.Forbidden):
        await hub.guild.create_text_channel("mine")
    world.edit_role(world.guild.role_of(stage.lead), manage_channels=True)
    hidden = {hub.guild.default_role: discord.PermissionOverwrite(view_channel=False)}
    made = await hub.guild.create_text_channel("mine", overwrites=hidden)
    assert not can(world.colleague, world.channels[str(made.id)])
    await hub.guild.me.edit(nick="Boss")
    assert world.guild.members[stage.lead.id].nick == "Boss"
    world.join(stage.lead, world.add_guild("Second"), permissions=bits("view_channel"))
    await until(lambda: len(client.guilds) == 2)
    stage.lead.app.team = [world.colleague]
    assert len((await client.application_info()).team.members) == 2

    stage.discord.fail("post_message", 429)
    stage.discord.fail("post_message", LOST, work_first=True)
    with pytest.raises(Exception, match=r"disconnected|reset"):
        await hub.send("landed")
    assert world.texts(world.hub) == ["root", "landed"]


async def test_commands_buttons_and_modals(stage, client):
    class Form(discord.ui.Modal, title="Form"):
        box = discord.ui.TextInput(label="Words")

        async def on_submit(self, interaction):
            await interaction.response.edit_message(content=self.box.value, view=None)

    class Opener(discord.ui.View):
        @discord.ui.button(label="Open")
        async def open(self, interaction, _):
            await interaction.response.send_modal(Form())

    group = app_commands.Group(name="notes", description="Notes")

    @group.command(description="Add")
    async def add(interaction, word: str, count: int, who: discord.User):
        await interaction.response.defer(ephemeral=True)
        await interaction.followup.send(f"{word * count} {who.name}", view=Opener())

    @add.autocomplete("word")
    async def words(interaction, typed: str):
        return [app_commands.Choice(name=f"{typed}!", value=typed)]

    client.tree.add_command(group)
    await client.tree.sync()
    world = stage.world
    for place in (world.hub, world.dm(world.owner, stage.lead)):
        assert (await stage.autocomplete("notes add", place, word="a")).choices[0]["name"] == "a!"
        added = await stage.slash("notes add", place, word="a", count=2, who=world.colleague)
        assert added.private and added.text == "aa colleague"
        await stage.submit(await stage.click(added.answers[0], "Open"), "typed")
        assert added.text == "typed"
    assert not world.posts()


async def test_the_model_streams_tools_and_faults(model):
    async def stream():
        chunks = await api.chat.completions.create(model="m", messages=[], stream=True)
        return [chunk.choices[0] async for chunk in chunks]

    model.play(Reply("two parts", chunk=4, tools=[("read", {"path": "a"})]))
    model.play(Reply("cut short", cut_after=3), Reply("busy", status=429))
    direct = openai.DefaultAsyncHttpx2Client(trust_env=False)
    async with openai.AsyncOpenAI(
        base_url=model.url, api_key="k", max_retries=0, http_client=direct
    ) as api:
        choices = await stream()
        calls = [call for each in choices for call in each.delta.tool_calls or []]
        assert "".join(each.delta.content or "" for each in choices) == "two parts"
        assert "".join(call.function.arguments for call in calls) == '{"path": "a"}'
        assert choices[-1].finish_reason == "tool_calls"
        for error in (openai.APIConnectionError, openai.RateLimitError):
            with pytest.raises(error):
                await stream()
        assert len((await api.embeddings.create(model="e", input=["a", "b"])).data) == 2


async def test_the_command_runs_in_a_pipe_and_a_terminal(stage):
    assert (await stage.run("--version")).stdout.startswith("agenthub ")
    terminal = stage.terminal()
    await terminal.expect("Start the team")
    assert await terminal.wait() == 2
