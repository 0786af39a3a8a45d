"""The notebooks run, and a job behaves in a real Jupyter kernel: progress, prints and the stop button."""

import time
from pathlib import Path

import pytest

nbformat, kernels, psutil = (
    pytest.importorskip(name) for name in ("nbformat", "jupyter_client.manager", "psutil")
)
pytest.importorskip("ipykernel")

NOTEBOOKS = sorted(Path(__file__).parent.parent.glob("notebooks/*.ipynb"))


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One kernel of this interpreter for all tests, since starting one takes longer than most of them."""
    folder = tmp_path_factory.mktemp("kernel")
    manager = kernels.KernelManager()
    manager.kernel_spec_manager.kernel_dirs = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(folder))
        patch.setenv("IPYTHONDIR", str(folder / "ipython"))
        patch.delenv("MPLBACKEND", raising=False)
        manager.start_kernel(cwd=str(folder))
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        yield manager, client
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


def execute(kernel, code, watch=lambda message: None):
    """Returns the reply's content, and the contents of the cell's output messages."""
    outputs = []

    def hook(message):
        if message["msg_type"] not in ("status", "execute_input"):
            outputs.append(message["content"])
            watch(message["content"])

    reply = kernel[1].execute_interactive(code, output_hook=hook, timeout=120, stop_on_error=False)
    return reply["content"], outputs


def run(kernel, code):
    reply, outputs = execute(kernel, code)
    assert reply["status"] == "ok", "\n".join(reply["traceback"])
    return outputs


def printed(outputs, stream="stdout"):
    return "".join(output["text"] for output in outputs if output.get("name") == stream)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, kernel):
    pytest.importorskip("matplotlib"), pytest.importorskip("pandas")
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells), "store notebooks without outputs"
    run(kernel, "%reset -f")
    outputs = [output for cell in cells for output in run(kernel, cell.source)]
    assert any("rmr.Result" in output.get("data", {}).get("text/html", "") for output in outputs)
    # A result that fails to display is no error of its cell.
    assert not any("traceback" in output for output in outputs)


def test_classes_and_prints_come_back_to_the_cell(kernel):
    run(kernel, "import rmr, sys\nclass Box:\n    def __init__(self, n): self.n = n")
    run(
        kernel, "def box(n):\n    print('out', n)\n    print('err', n, file=sys.stderr)\n    return 0, Box(n)"
    )
    outputs = run(
        kernel,
        "boxes = rmr.mapreduce(rmr.records([1, 2]), mapper=box, reducer=lambda _, all: all[-1])\n"
        "assert [(type(one), one.n) for _, one in boxes] == [(Box, 2)]",
    )
    assert sorted(printed(outputs).splitlines()) == ["out 1", "out 2"]
    assert sorted(printed(outputs, "stderr").splitlines()) == ["err 1", "err 2"]


def test_progress_takes_one_line_and_leaves_it_empty(kernel):
    outputs = run(
        kernel,
        "import rmr, time\n"
        "rmr.mapreduce(rmr.records([1]), mapper=lambda n: (n, time.sleep(0.8)),\n"
        "              reducer=lambda *_: time.sleep(0.3));",
    )
    assert len({output["transient"]["display_id"] for output in outputs}) == 1
    lines = [output["data"]["text/plain"] for output in outputs]
    assert {line.split(":")[1] for line in lines if line} == {" map", " reduce"}
    assert lines[-1] == ""


@pytest.mark.parametrize("workers", [0, 2])
def test_the_stop_button(workers, kernel, tmp_path):
    code = f"""if True:
        import os, rmr, time
        def slow(_):
            print("pid", os.getpid(), flush=True)
            time.sleep(600)
        here = {str(tmp_path)!r}
        rmr.map(rmr.records([1]), here + "/out", mapper=slow, workers={workers}, tmp_dir=here)
    """
    manager, seen = kernel[0], []

    def press_stop(output):
        if output.get("text", "").endswith("\n") and not seen:
            seen.append(int(output["text"].split()[-1]))
            time.sleep(0.1)
            manager.interrupt_kernel()

    reply, _ = execute(kernel, code, press_stop)
    assert reply["ename"] == "KeyboardInterrupt"
    assert not list(tmp_path.iterdir())
    assert psutil.pid_exists(seen[0]) == (workers == 0)
    assert printed(run(kernel, "print(list(rmr.map(rmr.records([1]), mapper=str)))")) == "['1']\n"
