"""Why a model call failed, whether to try again, and what to tell the person."""

import re
from contextlib import suppress

from shared.model.endpoint import Endpoint
from shared.phrases import Language, Phrase
from shared.settings import Settings

KEY = Phrase(
    "The model's endpoint refused the key. Check {key} in .env, then restart.",
    "模型接口拒绝了密钥。请检查 .env 中的 {key}，然后重启。",
)
CREDIT = Phrase(
    "The model's account is out of credit. Top it up, then ask again.",
    "模型账户余额不足。请充值后再问。",
)
UNKNOWN = Phrase(
    "The endpoint does not offer the model {model}. Check OPENAI_MODEL and OPENAI_BASE_URL in "
    ".env, or the SOUL's `model`.",
    "接口不提供模型 {model}。请检查 .env 中的 OPENAI_MODEL 和 OPENAI_BASE_URL，"
    "或 SOUL 的 `model`。",
)
BUSY = Phrase(
    "The model is overloaded or failing. Ask again in a minute, or set AGENTHUB_FALLBACK_MODEL.",
    "模型过载或出错。请稍后再问，或设置 AGENTHUB_FALLBACK_MODEL。",
)
UNREACHABLE = Phrase(
    "The model cannot be reached. Check that it runs, and OPENAI_BASE_URL and HTTPS_PROXY in .env.",
    "无法连接模型。请确认它在运行，并检查 .env 中的 OPENAI_BASE_URL 和 HTTPS_PROXY。",
)
STALLED = Phrase(
    "The model took too long. Ask again, or raise AGENTHUB_MODEL_TIMEOUT.",
    "模型响应超时。请再问一次，或调高 AGENTHUB_MODEL_TIMEOUT。",
)
BROKEN = Phrase(
    "The model's answer kept breaking off. Ask again. If it lasts, check that OPENAI_BASE_URL "
    "names a chat API; most end in /v1.",
    "模型的回答反复中断。请再问一次；若持续如此，请确认 OPENAI_BASE_URL 是对话接口"
    "（通常以 /v1 结尾）。",
)
OVERFLOW = Phrase(
    "This does not fit in the model's context. Shorten the message or the SOUL, or use a model "
    "with a larger context.",
    "内容超出了模型的上下文。请缩短消息或 SOUL，或换用上下文更大的模型。",
)
FILTERED = Phrase(
    "The provider's content filter refused this. Reword it, or start afresh with /new.",
    "服务商的内容审核拒绝了请求。请换个说法，或用 /new 重新开始。",
)
REFUSED = Phrase(
    "The model refused the request. Run `agenthub doctor` to check its settings.",
    "模型拒绝了请求。请运行 `agenthub doctor` 检查设置。",
)
CAPPED = Phrase(
    "The team has spent today's tokens. Ask again tomorrow, or raise AGENTHUB_DAILY_TOKENS.",
    "团队今天的 token 已用完。请明天再问，或调高 AGENTHUB_DAILY_TOKENS。",
)

# The model wrote a tool call that its server could not read. It may do better next time.
BOTCHED_CALL = re.compile(r"pars\w+ tool.call|tool_use_failed|failed to (call a function|parse)")
_PASSING = (BUSY, UNREACHABLE, STALLED, BROKEN)
_OVERFLOW = re.compile(
    "context_length_exceeded|exceed_context_size_error|context window"
    "|range of input length|prompt is too long|input token count|exceeds the available context"
    "|context length|model token limit|maximum prompt length|prompt exceeds max length"
)


class ModelError(Exception):
    """`detail` is the provider's own words. It may quote the prompt, so it is only matched."""

    def __init__(
        self,
        phrase: Phrase,
        endpoint: Endpoint | None = None,
        status: int = 0,
        detail: str = "",
        wait: float = 0,
    ) -> None:
        self.phrase, self.endpoint, self.status = phrase, endpoint, status
        self.detail, self.wait = detail, wait
        super().__init__(self.say("en"))

    @property
    def passing(self) -> bool:
        return self.phrase in _PASSING

    def say(self, language: Language) -> str:
        key, model = (self.endpoint.key_name, self.endpoint.model) if self.endpoint else ("", "")
        status = f" (HTTP {self.status})" if self.status else ""
        return self.phrase.say(language, key=key, model=model) + status


def explain(error: Exception, endpoint: Endpoint, settings: Settings) -> ModelError:
    import openai

    if isinstance(error, TimeoutError):
        return ModelError(STALLED, endpoint)
    if isinstance(error, openai.APIConnectionError):
        return ModelError(UNREACHABLE, endpoint)
    if not isinstance(error, openai.APIError):
        return ModelError(BROKEN, endpoint)
    status, wait = 0, 0.0
    if isinstance(error, openai.APIStatusError):
        status = error.status_code
        with suppress(ValueError):
            wait = float(error.response.headers.get("retry-after", 0))
    detail = settings.redact(str(error.body or error.message)[:4000]).lower()
    return ModelError(_cause(status, detail), endpoint, status, detail, wait)


def _cause(status: int, detail: str) -> Phrase:
    if status == 413 or _OVERFLOW.search(detail):
        return OVERFLOW
    if re.search("data_inspection_failed|content_filter|content_policy|moderation", detail):
        return FILTERED
    if status == 429 and re.search("token-limit|allocat", detail):
        return BUSY  # DashScope's limit for a minute, under OpenAI's code for an empty account
    if status == 402 or re.search("insufficient_quota|arrearage|credit balance", detail):
        return CREDIT
    if status in (401, 403):
        return KEY
    if status == 404 or re.search("model_not_found|model not exist|not a valid model", detail):
        return UNKNOWN
    # No status: an error event in mid-stream.
    passing = status in (0, 408, 409, 429) or status >= 500 or BOTCHED_CALL.search(detail)
    return BUSY if passing else REFUSED
