"""The fair match for a command line."""

from ..task import Run, Setup, Task


def cold(setup: Setup, task: Task) -> Run:
    """Puts a peer's imports and start-up on the clock, though not its interpreter's."""
    return lambda: setup(task)()
