"""The process that holds an encoder on one GPU. Workers decode and send it arrays; it runs what is waiting as a batch.

It leaves once its last client has. Requests and replies are safetensors, so neither side unpickles anything.
"""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Listener
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load, save

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError

VECTORS = "vectors"
FAILED = b"\xff" * 8
"""How a reply begins if the rest is an error. In safetensors, this would be an impossible length."""
USE_THE_CPU = "to use the CPU, set CUDA_VISIBLE_DEVICES to nothing"

_LINGER_SECONDS = 2.0
"""Long enough for a worker that crashed to be replaced."""
_MOST_AT_ONCE = 16
_BACKLOG = 512

Inputs = dict[str, Array]


class Request(NamedTuple):
    """What one client is waiting for."""

    client: Any
    inputs: Inputs


def serve(address: str, encoder: dict[str, Any], folder: str, device: str) -> None:
    """Answer requests at `address` until there is nobody left to ask."""
    listener = Listener(address, backlog=_BACKLOG)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    waiting: SimpleQueue[Request] = SimpleQueue()
    clients: list[Thread] = []
    Thread(target=_accept, args=(listener, clients, waiting), daemon=True).start()
    run = _loaded(encoder, Path(folder), device)
    while True:
        try:
            requests = [waiting.get(timeout=_LINGER_SECONDS)]
        except Empty:
            if any(client.is_alive() for client in clients):
                continue
            return
        requests += [waiting.get() for _ in range(min(waiting.qsize(), _MOST_AT_ONCE - 1))]
        for batch in batches(requests):
            for request, reply in zip(batch, replies(run, [one.inputs for one in batch]), strict=True):
                with suppress(OSError):
                    request.client.send_bytes(reply)


def batches(requests: Sequence[Request]) -> Iterator[list[Request]]:
    """The requests in groups of one shape. Padding them to fit would change some models' values."""
    alike = defaultdict(list)
    for request in requests:
        alike[tuple(sorted((name, array.shape[1:]) for name, array in request.inputs.items()))].append(request)
    yield from alike.values()


def replies(run: Callable[[Inputs], Array], batch: Sequence[Inputs]) -> list[bytes]:
    """A reply for each member of a batch. One that fails, as when memory runs out, is tried again in halves."""
    try:
        vectors = run({name: np.concatenate([inputs[name] for inputs in batch]) for name in batch[0]})
    except Exception as error:
        reason = str(error) if isinstance(error, MuemoError) else _on_the_gpu(error)
    else:
        ends = np.cumsum([len(next(iter(inputs.values()), ())) for inputs in batch])
        return [save({VECTORS: part}) for part in np.split(vectors, ends[:-1])]
    if len(batch) == 1:
        return [FAILED + reason.encode(errors="replace")]
    return replies(run, batch[: len(batch) // 2]) + replies(run, batch[len(batch) // 2 :])


def _loaded(encoder: dict[str, Any], folder: Path, device: str) -> Callable[[Inputs], Array]:
    """The network; if it cannot be loaded, a function that says why. An empty request asks only that."""
    failure = None
    try:
        import torch

        from muemo_cli.features.encoders.encoder import Encoder
        from muemo_cli.features.encoders.network import Network

        torch.backends.cudnn.allow_tf32 = False  # or convolutions would be less exact than on the CPU
        network = Network(Encoder(**encoder), folder, device)
    except Exception as error:
        failure = error

    def run(inputs: Inputs) -> Array:
        if failure:
            raise failure
        return network(inputs) if inputs else np.empty(0)

    return run


def _on_the_gpu(error: Exception) -> str:
    reason = str(error).strip().partition("\n")[0][:200]
    return f"the encoder failed on the GPU ({reason}); {USE_THE_CPU}"


def _accept(listener: Listener, clients: list[Thread], waiting: SimpleQueue[Request]) -> None:
    while True:
        clients.append(Thread(target=_read, args=(listener.accept(), waiting), daemon=True))
        clients[-1].start()


def _read(client: Any, waiting: SimpleQueue[Request]) -> None:
    with suppress(EOFError, OSError):
        while True:
            waiting.put(Request(client, load(client.recv_bytes())))


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
