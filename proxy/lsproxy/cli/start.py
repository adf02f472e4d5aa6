"""`lsproxy start`."""

import contextlib
import os
import signal

import click

from lsproxy import settings as project_settings
from lsproxy.errors import LsproxyError
from lsproxy.routing import daemon, environment


@click.command("start")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@click.option("--foreground", is_flag=True, help="Stay here until Ctrl-C.")
def command(port: int, foreground: bool) -> None:
    """Start this project's proxy, and return once it is ready.

    pytest uses it when it runs, and starts one of its own when it does not.

    \b
    Example:
      lsproxy start && eval "$(lsproxy env)" && python app.py
    """
    settings = project_settings.load()
    running = daemon.start(settings, environment.own(os.environ), port, foreground=foreground)
    url = environment.url(running.status["port"])
    if port not in (0, running.status["port"]):
        raise LsproxyError(f"lsproxy already runs at {url}. Run `lsproxy stop` to move it.")
    click.echo(f"lsproxy is {'running' if running.launched else 'already running'} at {url}")
    if foreground and running.launched:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            running.launched.process.wait()
        daemon.stop(running)
        running.launched.close()
