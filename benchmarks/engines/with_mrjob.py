"""mrjob's local runner, on the same commands as `rmr streaming`."""

from ..task import CORES, Run, Task
from .with_shell import sort_command


def streaming(mapper: str, reducer: str, task: Task) -> Run:
    from ..scripts.mrjob_commands import Commands

    job = Commands(
        [
            *("--runner=local", "--no-conf", "--no-bootstrap-mrjob", f"--num-cores={CORES}"),
            *(f"--sort-bin={sort_command()}", f"--map-with={mapper}", f"--reduce-with={reducer}"),
            *(f"--output-dir={task.output}", str(task.input)),
        ]
    )
    return job.make_runner().run
