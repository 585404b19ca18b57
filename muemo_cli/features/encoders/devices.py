"""Where an encoder runs, so that each device holds one copy of its weights.

On the CPU, the weights are loaded before the workers are forked. A GPU gets a process of its own (see `server`),
which every worker on the machine shares, under Dask too.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from hashlib import sha256
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from safetensors.numpy import load, save

from muemo_cli import __version__
from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.encoders import server
from muemo_cli.features.encoders.encoder import Encoder
from muemo_cli.features.encoders.network import Network

Run = Callable[[Mapping[str, Array]], Array]
"""What `Network` does, wherever it is."""


def gpus() -> list[str]:
    """The GPUs that this process may use. Counting them does not start CUDA, which a fork would not survive."""
    return [f"cuda:{number}" for number in range(torch.cuda.device_count())]


def start_loading(encoder: Encoder, folder: Path) -> Callable[[], Run]:
    """A function that gives the loaded encoder: on the GPUs if there are any, where it loads in the meantime."""
    if devices := gpus():
        return Served(encoder, folder, devices).loaded
    return partial(Network, encoder, folder)


class Served:
    """A connection to the process that holds an encoder on one of `devices`. The first to need it starts it."""

    def __init__(self, encoder: Encoder, folder: Path, devices: Sequence[str]) -> None:
        self._encoder, self._folder, self._devices = encoder, folder, devices
        self._process: subprocess.Popen[bytes] | None = None
        self._connect()

    def loaded(self) -> "Served":
        """Waits for the weights, so that a model that cannot be loaded is one error, before any work."""
        self({})
        return self

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        request = save(dict(inputs))
        for again in (False, True):
            with suppress(EOFError, OSError):
                if again or self._pid != os.getpid():
                    self._connect()
                self._connection.send_bytes(request)
                reply = self._connection.recv_bytes()
                if reply.startswith(server.FAILED):
                    raise MuemoError(reply.removeprefix(server.FAILED).decode())
                return load(reply)[server.VECTORS]
        raise MuemoError(f"the process that runs {self._encoder.name} on the GPU died twice; {server.USE_THE_CPU}")

    def _connect(self) -> None:
        self._pid = os.getpid()
        device = self._devices[self._pid % len(self._devices)]
        task = {"encoder": asdict(self._encoder), "folder": str(self._folder), "device": device}
        # Another job on this node may know another GPU by the same number, and ends its processes when it ends.
        job = [os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID")]
        name = sha256(json.dumps([task, job, sys.executable, __version__]).encode()).hexdigest()[:16]
        path = _private_folder() / name
        address = rf"\\.\pipe\muemo-{name}" if sys.platform == "win32" else str(path)
        with FileLock(path.with_suffix(".lock")):
            try:
                self._connection = Client(address)
            except OSError:
                path.unlink(missing_ok=True)
                self._start(task | {"address": address})

    def _start(self, task: dict[str, Any]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", server.__name__, json.dumps(task)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )
        assert self._process.stdout
        with self._process.stdout as output:  # which it closes once it is listening
            said = output.read().decode(errors="replace").strip().rpartition("\n")[2]
        try:
            self._connection = Client(task["address"])
        except OSError as error:
            raise MuemoError(f"cannot start a process for the GPU ({said or error}); {server.USE_THE_CPU}") from error


def _private_folder() -> Path:
    """A folder that only this user can enter, so that nobody else can listen or answer."""
    if sys.platform == "win32":
        return Path(tempfile.gettempdir())
    folder = Path(tempfile.gettempdir(), f"muemo-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise MuemoError(f"{folder} is not yours alone; remove it, or set TMPDIR to another folder")
    return folder
