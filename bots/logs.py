"""The log: one line for each decision, with no message text and no secret."""

import logging

from shared.settings import Settings


class _Redacting(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
        self._settings = settings

    def format(self, record: logging.LogRecord) -> str:
        if record.exc_info and str(record.msg).startswith("Attempting a reconnect"):
            record.exc_info = None  # discord.py adds a traceback to each dropped connection
        return self._settings.redact(super().format(record))


def start_logging(settings: Settings, level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting(settings))
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    for package in ("bots", "cogs", "shared"):
        logging.getLogger(package).setLevel(level)
