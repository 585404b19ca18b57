"""`show` opens whatever the other commands open, and every command takes data frames."""

import numpy as np
import pretty_midi
import pyarrow as pa
import pytest
import soundfile

from muemo_cli import MuemoError, crossval, merge, methods, select, show, write_table

TEXTS = {
    "song.txt": ("Oh, the night\nSo long, so cold\n", {"line": ["Oh, the night", "So long, so cold"]}),
    "song.lrc": ("[ti:Night]\n[00:01.50]Oh, the night\n", {"start": [1.5], "line": ["Oh, the night"]}),
    "labels.txt": ("id,mood\na,sad\n", {"id": ["a"], "mood": ["sad"]}),
    "cue.txt": ("0.000000\t4.000000\tintro\n", {"label": ["intro"], "start": [0], "end": [4]}),
    "cue.srt": ("1\n00:00:01,000 --> 00:00:02,000\nHi\n", {"label": ["Hi"], "start": [1], "end": [2]}),
    "signal.txt": ("0.5\t2\t\n0.25\t3\t\n", {"column_1": [0.5, 0.25], "column_2": [2, 3]}),
    "own.dic": ("%\n1\tjoy\n%\nglad\t1\nhapp*\t1\n", {"entries": [2]}),
    "EDA.csv": ("1600000000.0\n4.0\n" + "1.5\n" * 8, {"rate": [4], "seconds": [2]}),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_files(name, tmp_path):
    text, wanted = TEXTS[name]
    (tmp_path / name).write_text(text)
    assert show(tmp_path / name).select(list(wanted)).to_pydict() == wanted


def test_media_and_their_folder(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(8000), 8000)
    score = pretty_midi.PrettyMIDI()
    score.instruments.append(pretty_midi.Instrument(40))
    score.instruments[0].notes.append(pretty_midi.Note(80, 60, 0, 1))
    score.write(str(tmp_path / "b.mid"))
    assert show(tmp_path / "a.wav")["seconds"].to_pylist() == [1]
    assert show(tmp_path / "b.mid")["instrument"].to_pylist() == ["Violin"]
    assert show(tmp_path).select(["id", "kind"]).to_pydict() == {"id": ["a", "b"], "kind": ["audio", "midi"]}
    assert (show(score), show((np.zeros(8000), 8000))["seconds"]) == (
        show(tmp_path / "b.mid"),
        pa.chunked_array([[1.0]]),
    )
    (tmp_path / "c.wav").write_bytes(b"")
    with pytest.raises(MuemoError, match=r"c\.wav: the file is empty"):
        show(tmp_path / "c.wav")


def test_a_broken_table_is_not_shown_as_a_song(tmp_path):
    (tmp_path / "labels.txt").write_text("id,valence\na,1\nb,2\nc,3,5\n")
    with pytest.raises(MuemoError, match="row 4 has 3 cells"):
        show(tmp_path / "labels.txt")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_data_frames(library, tmp_path):
    module = pytest.importorskip(library)

    def frame(**columns):
        return pa.table(columns).to_reader() if module is pa else module.DataFrame(columns)

    wanted = {"id": ["1", "2"], "e_0": [1, 3], "e_1": [2, 4], "valence": [5, 6]}
    clips = {"id": [1, 2], "e": [[1.0, 2.0], [3.0, 4.0]]}
    assert merge(frame(**clips), labels=frame(song_id=[2, 1], valence=[6, 5])).to_pydict() == wanted
    assert merge([frame(**clips), frame(song_id=[2, 1], valence=[6, 5])]).to_pydict() == wanted
    write_table(frame(**wanted), tmp_path / "a.csv")
    assert show(tmp_path / "a.csv").to_pydict() == wanted
    assert select(frame(**wanted), where="valence > 0").to_pydict() == show(frame(**wanted)).to_pydict() == wanted


def test_methods_are_written_as_text(shell, tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 30))
    scores = crossval(pa.table({"id": range(30), "audio_a": x[0], "valence": x.sum(axis=0)}), learner="ridge", jobs=1)
    write_table(scores, tmp_path / "scores.parquet")
    shell("muemo show scores.parquet --methods -o methods.txt")
    assert (tmp_path / "methods.txt").read_text("utf-8").strip() == methods(scores).strip()
    assert "ridge" in methods(scores).lower()
