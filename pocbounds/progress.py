"""A status line for long solves, on a terminal only."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0


@contextmanager
def status_line(title: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that sets the line's message. Nothing shows during the first second."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda message: None
        return
    latest, done = [""], threading.Event()

    def show() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = (
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            TimeElapsedColumn(),
        )
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as line:
            task = line.add_task(title)
            while not done.wait(0.2):
                line.update(task, description=f"{title}: {latest[0]}" if latest[0] else title)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield lambda message: latest.__setitem__(0, message)
    finally:
        done.set()
        thread.join()
