"""`doeplan serve`: the web app and its HTTP API."""

import asyncio
import gc
import io
import secrets
import socket
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, Unpack

import segno
import uvicorn

from doeplan._warming import compile_ahead
from doeplan.api.command import command
from doeplan.api.options.commands import ServeOptions
from doeplan.api.result import Result
from doeplan.text.characters import output_encoding, printable
from doeplan.web.addresses import reachable_hosts
from doeplan.web.app import App
from doeplan.web.protocol.guard import is_loopback
from doeplan.web.records.store import Store
from doeplan.web.work.jobs import Jobs
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Remedy
from studyspec.sections import Section
from studyspec.wording import listing

STOP_SECONDS = 3


class Server(Result):
    """A service that listens in the background, until `stop` or the end of a `with` block."""

    def __init__(self, host: str, port: int, folder: Path, token: str | None) -> None:
        with ExitStack() as opened:
            listener = opened.enter_context(_listener(host, port))
            store = Store.prepared(folder)
            opened.callback(store.close)
            self._jobs = Jobs()
            self._opened = opened.pop_all()
        self.folder, self.token = folder, token
        self.url, *self._other_urls = (f"http://{name}:{listener.getsockname()[1]}" for name in reachable_hosts(host))
        self._is_shared = not is_loopback(host)
        config = uvicorn.Config(
            App(store, self._jobs, token),
            log_config=None,
            access_log=False,  # it would hold the token
            proxy_headers=False,
            server_header=False,
            ws="none",
            lifespan="off",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        self._server, self._ended = uvicorn.Server(config), threading.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), daemon=True)
        self._thread.start()

    def _run(self, listener: socket.socket) -> None:
        # Windows' usual loop closes the listening socket after one failed accept (CPython issue 93821).
        try:
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                runner.run(self._server.serve([listener]))
        finally:
            self._ended.set()

    @property
    def link(self) -> str:
        """The address to open, with the token if one is needed."""
        return f"{self.url}/?token={self.token}" if self.token else self.url

    def wait(self) -> None:
        """Serves until Ctrl+C."""
        with self, suppress(KeyboardInterrupt):
            self._jobs.warm_up()
            gc.freeze()  # else each full collection would sweep all the loaded libraries, and hold up entry
            # Not a join: on Python 3.11, one that Ctrl+C interrupts marks the thread as ended, and `stop` would
            # then not wait for the requests in flight.
            while not self._ended.wait(0.5):  # on Windows, a wait without end would not notice Ctrl+C
                pass

    def stop(self) -> None:
        self._server.should_exit = True
        self._jobs.close()
        self._thread.join()
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.stop()

    def greeting(self) -> list[str]:
        lines = [f"doeplan is at {self.link}", f"Studies are kept in {self.folder}"]
        if self._other_urls:
            lines.insert(1, f"On this computer's other networks it is at {listing(self._other_urls, 'or')}")
        if self.token:
            lines += [
                f"Token: {self.token}",
                "Anyone who has it can read and change every study. It is new at each start.",
            ]
        return lines

    def qr_code(self) -> str:
        """The `link` as a QR code for the terminal, to scan with a tablet. Empty if only this computer is served."""
        if not self._is_shared:
            return ""
        segno.make_qr(self.link).terminal(out := io.StringIO(), compact=True, border=2)
        return out.getvalue()

    def _brief(self) -> str:
        return self.url

    def sections(self) -> list[Section]:
        return [Section(title="Serving", text=self.greeting())]

    def _json(self) -> Mapping[str, Any]:
        return {"url": self.url, "token": self.token, "data": str(self.folder)}


@command
def serve(*, wait: bool = True, **options: Unpack[ServeOptions]) -> Server:
    """Starts the web app, prints its address, and serves until Ctrl+C.

    A `host` other than this computer's own loopback address always needs the token, which is drawn at the start.

    Parameters
    ----------
    wait : bool
        With False, it returns at once and prints nothing.

    Returns
    -------
    Server
        Its `url` and `token`. It serves until `stop()`, or the end of a `with` block.

    Examples
    --------
    >>> with doeplan.serve(port=0, data="studies", wait=False) as server:
    ...     print(server.url)
    """
    given: dict[str, Any] = dict(options)
    host = given["host"] or "127.0.0.1"
    secret = secrets.token_hex(16) if given["token"] or not is_loopback(host) else None
    server = Server(host, given["port"], given["data"].absolute(), secret)
    compile_ahead()
    if wait:
        code, encoding = server.qr_code(), output_encoding()
        greeting = "\n".join([*server.greeting(), "Press Ctrl+C to stop."])
        # A log file's encoding may have no block characters.
        print(code * (printable(code, encoding) == code) + printable(greeting, encoding), flush=True)
        server.wait()
    return server


def _listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except (OSError, ValueError, TypeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise DoeplanError(
            Notice(
                "cannot-listen",
                "doeplan cannot listen on port {port} of {host:.100} ({reason}). If it is running already, "
                "open that one. Otherwise name another port, or use {any_port} for any free one; "
                "{option.host} must be an address of this computer.",
                port=port,
                host=host,
                reason=str(reason),
                any_port=Remedy(port=0),
            )
        ) from None
    # Connections inherit this. Without it, an answer's body would wait 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
