"""What the product itself says about turns."""

from shared.phrases import Phrase

BUDGET_SPENT = Phrase(
    "This request has used its {used} turns, and work is still waiting for {waiting}.",
    "这个请求已用完 {used} 个回合，{waiting} 还有未处理的工作。",
)
BUDGET_CLOSED = Phrase("That request ended after {used} turns.", "该请求在 {used} 个回合后结束。")
CANNOT_POST = Phrase(
    "{name} cannot post here, so it was skipped. Let its bot view this channel and send messages; "
    "to add it to a private thread, mention it.",
    "{name} 无法在这里发言，已跳过。请允许它的机器人查看此频道并发送消息；"
    "在私密子区里，提及它即可加入。",
)
AWAY = Phrase(
    "{name} is away, so it was skipped. `agenthub doctor` tells why.",
    "{name} 不在线，已跳过。运行 `agenthub doctor` 可查看原因。",
)
REMOVED = Phrase(
    "{name} has no SOUL any more, so it was skipped. Restore its folder, or restart the team.",
    "{name} 的 SOUL 已不存在，已跳过。请恢复它的文件夹，或重启团队。",
)
GAVE_UP = Phrase(
    "I gave this up, because the team went down {crashes} times while I worked on it. "
    "Ask again, perhaps without the attachment or in smaller parts.",
    "处理这条消息时团队中断了 {crashes} 次，我已放弃。请再问一次，可以去掉附件或分几次问。",
)
BROKE = Phrase(
    "Something broke inside agenthub. Ask again; if it lasts, its log has the details.",
    "agenthub 内部出错了。请再问一次；若持续如此，请查看日志。",
)
EMPTY = Phrase(
    "The model sent no answer. Ask again, or try another model.",
    "模型没有给出回答。请再问一次，或换一个模型。",
)
CUT_BY_CAP = Phrase(
    "The answer was cut at the output limit. Ask for the rest, or raise "
    "AGENTHUB_MAX_OUTPUT_TOKENS.",
    "回答达到输出上限而被截断。可以让我继续，或调高 AGENTHUB_MAX_OUTPUT_TOKENS。",
)
CUT_BY_FILTER = Phrase(
    "The provider's content filter cut this answer short.", "服务商的内容审核截断了这条回答。"
)
OUT_OF_ROUNDS = Phrase(
    "I stopped after {rounds} rounds of tools. Ask me to go on, or narrow the question.",
    "已用完 {rounds} 轮工具调用。可以让我继续，或缩小问题范围。",
)
BLIND = Phrase(
    "This model does not accept images, so I did not see them.",
    "该模型不支持图片，所以我没有看到。",
)
SHRUNK = Phrase(
    "Not everything fitted in the model's context, so older or longer parts were left out.",
    "模型的上下文放不下全部内容，已略去较早或较长的部分。",
)
PIPELINE_STOPPED = Phrase("The pipeline stops here.", "流水线到此中止。")
TOO_BUSY = Phrase(
    "Too much is waiting already, so this was not taken up. Ask again later, or use /stop.",
    "排队的工作太多，这条请求未被受理。请稍后再问，或使用 /stop。",
)
TOO_OLD = Phrase(
    "The team was offline, and did not answer {count} request(s) here from over a day ago. "
    "Ask again if it still matters.",
    "团队之前不在线，这里有 {count} 条超过一天的请求没有回答。如仍需要，请再问一次。",
)
