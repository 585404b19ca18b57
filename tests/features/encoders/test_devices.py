"""The process that serves a GPU. Where there is none, it serves the CPU in the same way."""

import numpy as np
import pytest
from safetensors.numpy import load

from muemo_cli import extract_audio
from muemo_cli.features.encoders import server

pytest.importorskip("transformers")


def test_workers_share_one_process_and_get_their_own_values(tiny, clips, embeddings, monkeypatch, tmp_path):
    from muemo_cli.features.encoders import devices, sound

    folder, path = tiny("wav2vec2")[0], clips(2, 3, 2, 2, 3, 2)[0]
    device, start = (devices.gpus() or ["cpu"])[0], devices.Served._start

    def counted(self, task):
        with (tmp_path / "starts").open("a") as starts:
            starts.write("x")
        start(self, task)

    monkeypatch.setattr(devices.Served, "_start", counted)
    values = []
    for served in ([], [device]):
        monkeypatch.setattr(devices, "gpus", served.copy)
        sound._model.cache_clear()
        values.append(embeddings(extract_audio(path, encoder=folder, jobs=3)))
    sound._model.cache_clear()
    np.testing.assert_allclose(*values, atol=1e-4)
    assert (tmp_path / "starts").read_text() == "x"


def test_only_like_shapes_are_batched():
    requests = [server.Request(at, {"x": np.zeros((1, size))}) for at, size in enumerate([3, 4, 3])]
    assert [[one.client for one in batch] for batch in server.batches(requests)] == [[0, 2], [1]]


def test_a_batch_that_fails_costs_only_its_bad_member():
    def run(inputs):
        if (inputs["x"] < 0).any():
            raise RuntimeError("out of memory")
        return inputs["x"] * 2

    first, second, bad = server.replies(run, [{"x": np.array(rows)} for rows in ([[1]], [[2], [3]], [[-1]])])
    assert [load(reply)[server.VECTORS].tolist() for reply in (first, second)] == [[[2]], [[4], [6]]]
    assert bad.startswith(server.FAILED) and b"out of memory" in bad
