"""Two processes under torch.distributed end with the weights of one."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import torch

TRAIN = Path(__file__).parents[1] / "train.py"


def train(folder, processes):
    """Gives the first and the last loss, and the weights."""
    path = Path(folder, f"{processes}.pt")
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [sys.executable, *launcher, f"--nproc-per-node={processes}", TRAIN, path]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    output = subprocess.check_output(command, text=True, timeout=300, env=os.environ | loopback)
    return [float(it) for it in re.findall(r"loss (\S+)", output)], torch.load(path)


class Training(unittest.TestCase):
    def test_two_processes_end_with_the_weights_of_one(self):
        with tempfile.TemporaryDirectory() as folder:
            ((first, last), alone), (_, together) = train(folder, 1), train(folder, 2)
        self.assertLess(last, 0.7 * first)
        self.assertGreater((alone["weight"] - 1).abs().min(), 1e-3)
        torch.testing.assert_close(together, alone, rtol=0, atol=1e-9)
