"""The `exactsend-mcp` command."""

import argparse
import sys
from contextlib import suppress
from datetime import timedelta
from importlib.util import find_spec

import anyio

from exactsend_client.clients import Client


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="exactsend-mcp",
        description="Serve exactsend's tools over MCP on stdio. It reads EXACTSEND_URL and EXACTSEND_TOKEN.",
    )
    parser.add_argument(
        "--within", type=minutes, metavar="MINUTES", help="a call's window; default: the widest allowed"
    )
    parser.add_argument("--requested-by", metavar="EMAIL", help="whom the agent works for; that person cannot approve")
    options = parser.parse_args()
    if find_spec("mcp") is None:
        sys.exit("exactsend-mcp: the MCP SDK is missing. Install the client with its extra: exactsend-client[mcp].")
    try:
        client = Client()
    except ValueError as error:
        sys.exit(f"exactsend-mcp: {error}")

    from exactsend_client.mcp import create_server, serve_stdio

    with client, suppress(KeyboardInterrupt):
        anyio.run(serve_stdio, create_server(client, within=options.within, requested_by=options.requested_by))


def minutes(text: str) -> timedelta:
    if not 0 < float(text) < 1e9:
        raise ValueError
    return timedelta(minutes=float(text))
