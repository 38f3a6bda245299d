"""The real `agenthub` command, with discord.py pointed at $LOOPBACK_DISCORD."""

import os
import sys

import discord
import yarl


def redirect(origin):
    """Send this process's Discord traffic to the loopback."""
    discord.http.Route.BASE = f"{origin}/api/v10"
    discord.Asset.BASE = origin
    gateway = yarl.URL(origin.replace("http", "ws") + "/gateway")
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = gateway


def main():
    redirect(os.environ["LOOPBACK_DISCORD"])
    from bots.cli import main as agenthub

    sys.exit(agenthub())


if __name__ == "__main__":
    main()
