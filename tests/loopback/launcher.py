"""The real `agenthub` command, with discord.py pointed at $LOOPBACK_DISCORD."""

import importlib
import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

import discord
import yarl

_SLOW_IMPORTS = "discord.ext.commands openai.resources.chat pydantic_settings aiosqlite regex yaml"


def redirect(origin):
    """Send this process's Discord traffic to the loopback."""
    discord.http.Route.BASE = f"{origin}/api/v10"
    discord.Asset.BASE = origin
    gateway = yarl.URL(origin.replace("http", "ws") + "/gateway")
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = gateway


def resolve_test_names():
    """`discord.test` and the like are loopback too, though the product takes them for remote."""
    resolve = socket.getaddrinfo

    def resolve_here(host, *rest, **options):
        name = host.decode() if isinstance(host, bytes) else host or ""
        return resolve("127.0.0.1" if name.endswith(".test") else host, *rest, **options)

    socket.getaddrinfo = resolve_here


def fork_for_each_order():
    """Import the slow libraries once, for many commands. Only a command's own process returns."""
    for name in _SLOW_IMPORTS.split():
        importlib.import_module(name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin.buffer:  # leaves the text layer untouched, for the command
        if os.fork():
            continue
        order = json.loads(line)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if not (pid := os.fork()):
            return _become(**order)
        print(pid, flush=True)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        try:
            Path(order["folder"], "code").write_text(str(code))
        finally:
            os._exit(0)
    sys.exit()


def _become(arguments, home, environment, folder):
    os.setsid()
    os.chdir(home)
    for number, mode in enumerate((os.O_RDONLY, os.O_WRONLY, os.O_WRONLY)):
        opened = os.open(Path(folder, str(number)), mode)
        os.dup2(opened, number)
        os.close(opened)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.argv[1:] = arguments


def main():
    if sys.argv[1:] == ["--fork"]:
        fork_for_each_order()
    redirect(os.environ["LOOPBACK_DISCORD"])
    resolve_test_names()
    from bots.cli import main as agenthub

    sys.exit(agenthub())


if __name__ == "__main__":
    main()
