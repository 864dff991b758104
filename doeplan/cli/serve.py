"""`doeplan serve`."""

import json
import signal
from pathlib import Path
from typing import Annotated

import typer

from doeplan.cli.app import command


@command()
def serve(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(metavar="N", help="0 takes any free port. Default: 8350.")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where studies are kept. Default: doeplan-studies, at home.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="0.0.0.0 serves other computers too, with a token.")
    ] = None,
    token: Annotated[bool, typer.Option("--token", help="Ask for the token on this computer too.")] = False,
) -> None:
    """Start the web app and its HTTP API."""
    from doeplan.api.serve import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a service manager's stop is as tidy as Ctrl+C
    as_json = context.params["as_json"]
    server = serve(port=port, data=data, host=host, token=token, wait=not as_json)
    if as_json:
        print(json.dumps(server.to_dict()), flush=True)
        server.wait()
