"""The step that sets the team's language, embedding model and time zone."""

from bots.setup.wizard import Wizard
from shared.errors import SetupError

# The language of notices, and the embedding model.
LANGUAGES = {"en": ("en", "english"), "zh": ("zh", "multilingual"), "other": ("en", "multilingual")}
_CHOICES = {"English": "en", "中文 (Chinese)": "zh", "Another language, or several": "other"}


async def set_up_language(wizard: Wizard) -> None:
    wizard.heading("Language and time")
    await _set_language(wizard)
    await _set_zone(wizard)
    settings = wizard.settings
    wizard.done(f"Language {settings.language}, {settings.embeddings} embeddings, {settings.zone}.")


async def _set_language(wizard: Wizard) -> None:
    choice, settings = wizard.flags.language, wizard.settings
    if not choice and wizard.interactive and not settings.variable("AGENTHUB_LANGUAGE"):
        choice = await wizard.choose("What will the team speak?", _CHOICES, flag="--language")
    if choice:
        language, embeddings = LANGUAGES[choice]
        values = {"AGENTHUB_LANGUAGE": language}
        # Any other embedding model was chosen on purpose, and stays.
        if settings.embeddings == "english":
            values["AGENTHUB_EMBEDDINGS"] = embeddings
        wizard.save(values)


async def _set_zone(wizard: Wizard) -> None:
    zone = wizard.flags.timezone
    while zone or not wizard.settings.timezone:
        zone = zone or await wizard.type_in("Time zone (Enter accepts):", _local_zone(wizard))
        try:
            checked = wizard.with_values({"AGENTHUB_TIMEZONE": zone}).timezone
            wizard.save({"AGENTHUB_TIMEZONE": checked})
        except SetupError as error:
            wizard.complain(str(error))
        zone = ""


def _local_zone(wizard: Wizard) -> str:
    try:
        name = wizard.settings.zone.key or "UTC"
        return wizard.with_values({"AGENTHUB_TIMEZONE": name}).timezone
    except SetupError:
        return "UTC"
