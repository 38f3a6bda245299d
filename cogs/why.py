"""The answer to /why: one request's turns, told only as far as the person may see."""

import json

from cogs.convert import jump_link
from shared.phrases import Language, Phrase
from shared.records import Conversation, Message, Reader, Voice
from shared.routing.route import Rule
from shared.store.database import Row
from shared.team import Team
from shared.turns.intake import Fate
from shared.turns.records import State

_TURN_LIMIT = 30

NO_MESSAGE = Phrase(
    "I know of no such message that you may read. Give a message's link, or none for the latest.",
    "找不到你能查看的这条消息。请提供消息链接，或留空查看最新一条。",
)
REQUEST = Phrase("{link} used {used} of {budget} turns.", "{link} 用了 {used}/{budget} 个回合。")
TOKENS = Phrase("tokens: {prompt:,} in, {output:,} out", "token：输入 {prompt:,}，输出 {output:,}")
MERGED = Phrase("merged into another of its turns", "并入了它的另一个回合")
RECALLED = Phrase("recalled: {links}", "想起了：{links}")
TOOLS = Phrase("tools: {calls}", "工具：{calls}")
WORDS: dict[str, Phrase] = {
    Rule.DM: Phrase("it is its DM", "这是它的私信"),
    Rule.NAMED: Phrase("named in the message", "消息里点了它的名"),
    Rule.REPLY: Phrase("a reply to its message", "回复了它的消息"),
    Rule.TRIGGER: Phrase("a trigger in its SOUL matched", "匹配了它 SOUL 里的触发词"),
    Rule.BOUND: Phrase(
        "activation is `always`, and it is bound here", "这里是 `always` 模式且绑定了它"
    ),
    Rule.LEAD: Phrase("nobody was named", "没有点名任何人"),
    Rule.SCHEDULE: Phrase("a schedule", "定时任务"),
    Rule.HANDOFF: Phrase("a teammate's hand-off", "队友的交接"),
    Rule.CLOSING: Phrase("its closing turn", "它的收尾回合"),
    State.QUEUED: Phrase("queued", "排队中"),
    State.RUNNING: Phrase("running", "进行中"),
    State.PARKED: Phrase("waits for Continue", "等待“继续”"),
    State.DONE: Phrase("answered", "已回答"),
    State.SILENT: Phrase("had nothing to add", "没有要补充的"),
    State.FAILED: Phrase("failed", "失败"),
    State.SKIPPED: Phrase("could not post", "无法发言"),
    State.STOPPED: Phrase("stopped", "已停止"),
    "prompt": Phrase("prompt", "提示词"),
    "first token": Phrase("first token", "首个 token"),
    "model": Phrase("last token", "最后一个 token"),
    "delivered": Phrase("delivered", "送达"),
    Fate.NO_RULE: Phrase(
        "it names no agent, replies to none and matches no trigger, and activation is `mention`",
        "它没有点名或回复任何成员，没有匹配触发词，且这里是 `mention` 模式",
    ),
    Fate.NOT_ALLOWED: Phrase(
        "its author may not ask the team here, or is a bot that is not trusted",
        "作者不能在这里使用团队，或是未被信任的机器人",
    ),
    Fate.TOO_OLD: Phrase("it was over a day old when the team came back", "团队恢复时它已超过一天"),
    Fate.TOO_BUSY: Phrase("too much work was waiting", "排队的工作太多"),
    Fate.KNOWN: Phrase(
        "no rule matched, its author may not ask, or it is from before the team came",
        "没有匹配的规则、作者不能提问，或它早于团队加入",
    ),
}
NOBODY = Phrase("{link} woke nobody: {reason}.", "{link} 没有唤醒任何成员：{reason}。")


async def explain(
    team: Team, here: Conversation, reader: Reader, id: str, language: Language
) -> str:
    found = await team.memory.visible(reader, [id or await _latest(team, here)])
    if not found:
        return NO_MESSAGE.say(language)
    message = found[0].messages[0]
    link = _link(found[0].conversation, message)
    requests = await team.store.read(
        "SELECT * FROM requests WHERE id IN"
        " (SELECT request FROM turns WHERE id = ? OR (message = ? AND message != ''))",
        message.turn, message.id,
    )  # fmt: skip
    if not requests:
        fate = team.intake.fates.get(message.id, Fate.KNOWN)
        return NOBODY.say(
            language, link=link, reason=WORDS.get(fate, WORDS[Fate.KNOWN]).say(language)
        )
    lines = []
    for request in requests:
        lines.append(
            REQUEST.say(language, link=link, used=request["used"], budget=request["budget"])
        )
        turns = await team.store.read(
            "SELECT * FROM turns WHERE request = ? ORDER BY id DESC LIMIT ?",
            request["id"],
            _TURN_LIMIT,
        )
        for turn in reversed(turns):
            outcome = MERGED if turn["merged_into"] else WORDS[turn["state"]]
            name = team.souls.known.name(turn["agent"])
            lines.append(
                f"**{name}**: {WORDS[turn['rule']].say(language)} → {outcome.say(language)}"
            )
            lines += [f"-# {line}" for line in await _details(team, reader, turn, language)]
    return "\n".join(lines)


async def _latest(team: Team, here: Conversation) -> str:
    rows = await team.store.read(
        "SELECT id FROM messages WHERE conversation = ? AND voice != ? AND id NOT GLOB 'note:*'"
        " ORDER BY at DESC LIMIT 1",
        here.id, Voice.SYSTEM,
    )  # fmt: skip
    return str(rows[0]["id"]) if rows else ""


async def _details(team: Team, reader: Reader, turn: Row, language: Language) -> list[str]:
    trace, lines = json.loads(turn["trace"] or "{}"), []
    if steps := trace.get("steps"):
        times = [f"{WORDS[step].say(language)} {seconds:.2f} s" for step, seconds in steps.items()]
        tokens = TOKENS.say(language, prompt=turn["prompt_tokens"], output=turn["output_tokens"])
        lines.append(" · ".join([*times, tokens]))
    if recalled := trace.get("recalled") and await team.memory.visible(reader, trace["recalled"]):
        links = [_link(each.conversation, each.messages[0]) for each in recalled]
        lines.append(RECALLED.say(language, links=" ".join(links)))
    if calls := await team.toolbox.calls(turn["id"]):
        listed = ", ".join(f"`{call.tool}` {call.outcome} {call.seconds:.1f} s" for call in calls)
        lines.append(TOOLS.say(language, calls=listed))
    return lines


def _link(conversation: Conversation, message: Message) -> str:
    if not (message.id.isdecimal() and conversation.id.isdecimal()):
        return f"`{conversation.name.replace('`', '') or conversation.kind}`"
    return jump_link(conversation, message)
