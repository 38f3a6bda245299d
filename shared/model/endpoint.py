"""Which model an agent uses, where, and with which key."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from shared.errors import SetupError
from shared.proxy import proxy_for
from shared.settings import TOKEN_PREFIX, Settings
from shared.souls.soul import Soul

if TYPE_CHECKING:
    import openai


@dataclass(frozen=True, slots=True)
class Endpoint:
    base_url: str
    key: str = field(repr=False)
    model: str
    key_name: str = "OPENAI_API_KEY"


def endpoints_for(soul: Soul, settings: Settings) -> list[Endpoint]:
    """The agent's own, then the fallback if one is set."""
    default = Endpoint(settings.base_url, settings.api_key.get_secret_value(), settings.model)
    own = replace(default, model=soul.model or settings.model)
    if soul.base_url not in (None, settings.base_url) or soul.api_key_env:
        url = soul.base_url or settings.base_url
        own = Endpoint(url, _own_key(soul, settings), own.model, soul.api_key_env or "api_key_env")
    if not own.model:
        raise SetupError("OPENAI_MODEL is not set. Run `agenthub init`, or set it in .env.")
    if not own.key and own.base_url == Settings.model_fields["base_url"].default:
        raise SetupError(f"{own.key_name} is not set. Run `agenthub init`, or set it in .env.")
    fallback = replace(default, model=settings.fallback_model)
    return [own, fallback] if fallback.model and fallback != own else [own]


def _own_key(soul: Soul, settings: Settings) -> str:
    name = soul.api_key_env.upper()
    elsewhere = soul.base_url not in (None, settings.base_url)
    if name.startswith(TOKEN_PREFIX) or (elsewhere and name == "OPENAI_API_KEY"):
        raise SetupError(
            f"{soul.path}: `api_key_env` would send {name} to another service. "
            "Give this endpoint's key a name of its own in .env."
        )
    key = settings.variable(name)
    if name and not key:
        raise SetupError(f"{soul.path}: the variable that `api_key_env` names is not in .env.")
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{name} holds a character outside ASCII. Paste it again.")
    return key


def connect(endpoint: Endpoint, settings: Settings) -> "openai.AsyncOpenAI":
    import openai  # half a second, so commands that ask no model never pay it

    from shared.model.transport import Transport

    client = openai.AsyncOpenAI(
        base_url=endpoint.base_url,
        api_key=endpoint.key or "none",  # the SDK insists on one, though local servers do not
        max_retries=0,
        timeout=settings.model_timeout,
        http_client=openai.DefaultAsyncHttpx2Client(
            trust_env=False,  # or even localhost would go through the proxy
            transport=Transport(proxy_for(endpoint.base_url, settings)),
        ),
    )
    if endpoint.base_url != settings.base_url:  # the SDK takes these from the shell, for OpenAI
        client.organization, client.project, client._custom_headers = None, None, {}
    return client
