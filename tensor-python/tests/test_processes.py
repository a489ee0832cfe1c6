"""Imports, threads and forks, each in a new interpreter."""

import subprocess
import sys
import textwrap

import pytest

# Enough work for every thread.
CHURN = "kernels.churn(16, state)"
THREADS = "len(os.listdir('/proc/self/task'))"


def run(source):
    """Gives the words that it prints."""
    command = [sys.executable, "-W", "error::UserWarning", "-c", textwrap.dedent(source)]
    return subprocess.check_output(command, text=True, timeout=120).split()


def test_numpy_needs_no_pytorch():
    source = """
        import sys, kernels, numpy
        print(*kernels.laplace(numpy.arange(3.0) ** 2), "torch" in sys.modules)
    """
    assert run(source) == ["2.0", "False"]


@pytest.mark.parametrize(
    "imports",
    [
        "import torch, kernels, my_ops",
        "import kernels, my_ops, importlib.util as u; u.find_spec('torch'); import torch.nn",
    ],
)
def test_operators_exist_after_both_imports(imports):
    source = f"""
        {imports}
        x = torch.ones(1)
        print(torch.ops.kernels.positive(x).item(), torch.ops.my_ops.swiglu(0 * x, x).item())
        print(type(torch.__spec__.loader).__name__)
    """
    assert run(source) == ["1.0", "0.0", "SourceFileLoader"]


def test_the_module_can_be_imported_again():
    source = """
        import sys, torch, kernels
        first = kernels.positive
        for name in [it for it in sys.modules if it.partition(".")[0] == "kernels"]:
            del sys.modules[name]
        import kernels
        print(first(torch.ones(1)).item(), kernels.positive(torch.ones(1)).item())
    """
    assert run(source) == ["1.0", "1.0"]


def test_an_operator_runs_on_the_threads_of_pytorch():
    source = f"""
        import os, kernels, torch
        torch.set_num_threads(2)
        state = torch.ones(1 << 20).to(torch.uint32)
        before = {THREADS}
        {CHURN}
        print({THREADS} - before)
        torch.set_num_threads(1)
        {CHURN}
        print({THREADS} <= before)
        print((state.numpy() == kernels.churn(32, torch.ones(1).to(torch.uint32).numpy())).all())
    """
    assert run(source) == ["0", "True", "True"]


@pytest.mark.parametrize("array", ["numpy.asarray", "__import__('torch').from_numpy"])
def test_a_fork_among_busy_threads_gets_its_own(array):
    source = f"""
        import os, signal, threading, kernels, numpy
        os.environ["RAYON_NUM_THREADS"] = "2"
        ones = lambda: {array}(numpy.ones(1 << 17, numpy.uint32))
        expected, is_done = numpy.asarray(kernels.churn(16, ones())), False

        def keep_busy(state):
            while not is_done:
                {CHURN}

        busy = threading.Thread(target=keep_busy, args=(ones(),))
        busy.start()
        for _ in range(10):
            state = ones()
            if not (child := os.fork()):
                signal.alarm(30)
                is_right = (numpy.asarray({CHURN}) == expected).all()
                os._exit(not (is_right and {THREADS} > 1))
            print(os.waitpid(child, 0)[1])
        is_done = True
    """
    assert run(source) == ["0"] * 10
