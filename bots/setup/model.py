"""The step that picks a model, and proves it with one real call."""

import re
from dataclasses import dataclass, replace

from bots.setup.terminal import say
from bots.setup.wizard import Wizard
from shared.errors import SetupError
from shared.model.endpoint import Endpoint
from shared.model.faults import ModelError
from shared.model.probe import list_models, probe
from shared.settings import Settings


@dataclass(frozen=True)
class Provider:
    title: str
    url: str
    key_name: str  # where its own tools look for a key; "" if it needs none


_QWEN = "https://dashscope{}.aliyuncs.com/compatible-mode/v1"
PROVIDERS = {
    "openai": Provider("OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "deepseek": Provider("DeepSeek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "qwen": Provider("Qwen (DashScope, China)", _QWEN.format(""), "DASHSCOPE_API_KEY"),
    "qwen-intl": Provider(
        "Qwen (DashScope, Singapore)", _QWEN.format("-intl"), "DASHSCOPE_API_KEY"
    ),
    "openrouter": Provider("OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": Provider("Ollama, on this computer", "http://localhost:11434/v1", ""),
}
# Written where no key is needed, so that a key which the shell exports is not sent instead.
NO_KEY = "none"
_NOT_FOR_CHAT = re.compile("embed|rerank|whisper|transcribe|tts|dall-e|moderation|realtime|image")


@dataclass(frozen=True)
class Draft:
    """The answers so far. What is empty is asked next."""

    url: str = ""
    key: str = ""
    model: str = ""

    def values(self) -> dict[str, str]:
        named = {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": self.key,
            "OPENAI_MODEL": self.model,
        }
        return {name: value for name, value in named.items() if value}


async def set_up_model(wizard: Wizard) -> None:
    wizard.heading("Model")
    former, flags = _draft_of(wizard.settings), wizard.flags
    url = PROVIDERS[flags.provider].url if flags.provider else flags.base_url
    draft = _draft_at(wizard, url) if url else former
    draft = Draft(draft.url, flags.api_key or draft.key, flags.model or draft.model)
    while True:
        try:
            if not draft.url:
                draft = replace(await _ask_provider(wizard), model=draft.model)
            draft = replace(draft, key=draft.key or await _ask_key(wizard, draft.url))
            if not former.model and not draft.model:  # a model that works is kept until one does
                wizard.save(draft.values())
            draft = replace(draft, model=draft.model or await _ask_model(wizard, draft))
            say(f"Calling {draft.model} ...")
            await probe(*_endpoint(wizard, draft))
            break
        except (ModelError, SetupError) as error:
            wizard.complain(error.say("en") if isinstance(error, ModelError) else str(error))
            if (amended := await _amend(wizard, draft)) is None:
                wizard.unfinished.append("Get a model that answers.")
                return
            draft = amended
    if draft != former or not draft.values().keys() & wizard.written().keys():
        wizard.save(draft.values())
    wizard.done(f"{draft.model} answers.")


def _draft_of(settings: Settings) -> Draft:
    if not (settings.variable("OPENAI_BASE_URL") or settings.model):
        return Draft()
    key = settings.api_key.get_secret_value()
    return Draft(settings.base_url, key or (NO_KEY if settings.model else ""), settings.model)


def _draft_at(wizard: Wizard, url: str) -> Draft:
    """A key that is already known goes only to the endpoint that it was meant for."""
    settings = wizard.settings
    url = wizard.with_values({"OPENAI_BASE_URL": url}).base_url
    if url == settings.base_url and (key := settings.api_key.get_secret_value()):
        return Draft(url, key, settings.model)
    if provider := _provider_at(url):
        key_name = provider.key_name
    else:
        key_name = "" if wizard.interactive else "OPENAI_API_KEY"
    claimed = key_name == "OPENAI_API_KEY" and wizard.environ.get("OPENAI_BASE_URL", url) != url
    return Draft(url, "" if claimed else wizard.environ.get(key_name, ""))


def _provider_at(url: str) -> Provider | None:
    return next((provider for provider in PROVIDERS.values() if provider.url == url), None)


def _endpoint(wizard: Wizard, draft: Draft) -> tuple[Endpoint, Settings]:
    settings = wizard.with_values(draft.values())
    return Endpoint(draft.url, draft.key, draft.model, "OPENAI_API_KEY"), settings


async def _ask_provider(wizard: Wizard) -> Draft:
    choices = {provider.title: provider.url for provider in PROVIDERS.values()}
    choices["Another OpenAI-compatible URL"] = ""
    url = await wizard.choose("Who runs the model?", choices, flag="--provider or --base-url")
    while True:
        if typed := url or await wizard.type_in("Type its URL (most end in /v1):"):
            try:
                return _draft_at(wizard, typed)
            except SetupError as error:
                wizard.complain(str(error))
                url = ""


async def _ask_key(wizard: Wizard, url: str) -> str:
    provider = _provider_at(url)
    if provider is None:
        return await wizard.paste("Paste its API key (Enter if it needs none):") or NO_KEY
    if not provider.key_name:
        return NO_KEY
    if key := await wizard.paste(f"Paste an API key from your {provider.title} account:"):
        return key
    raise SetupError(f"{provider.title} needs a key: set {provider.key_name}, or pass --api-key.")


async def _ask_model(wizard: Wizard, draft: Draft) -> str:
    names = sorted(await list_models(*_endpoint(wizard, draft)))
    choices = {name: name for name in names if not _NOT_FOR_CHAT.search(name.lower())}
    flag = f"--model, such as: {', '.join(list(choices)[:8])}" if choices else "--model"
    name = await wizard.choose("Which model?", choices | {"Another: type its name": ""}, flag=flag)
    while not name:
        name = await wizard.type_in("Type the model's name:")
    return name


async def _amend(wizard: Wizard, draft: Draft) -> Draft | None:
    typed = replace(draft)
    choices = {
        "Paste the key again": replace(draft, key=""),
        "Pick another model": replace(draft, model=""),
        "Type the model's name": typed,
        "Choose another provider or URL": Draft(),
        "Try again": draft,
        "Go on, and set the model up later": None,
    }
    choice = await wizard.choose("What next?", choices, flag="other flags")
    if choice is typed:
        return replace(draft, model=await wizard.type_in("Type the model's name:"))
    return choice
