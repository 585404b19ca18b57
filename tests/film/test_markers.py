import csv
import shutil

import av
import pytest

from muemo_cli.film.judge import SHARES
from muemo_cli.film.markers import audacity, edl, webvtt

SCARY = dict.fromkeys(SHARES, 0.0) | {"share_scary": 0.5, "share_exciting": 0.3, "share_sad": 0.2}
WORDS = "scary (black) 50%, exciting (yellow) 30%, sad (grey) 20%"
TIMES = {"start": 59.5, "end": 3661.25, "timecode_in": "23:59:50;00", "timecode_out": "00:00:10;00", "fps": "29.97df"}
ROWS = [{"id": "a", "path": "x/a.mov"} | TIMES | shares for shares in (dict.fromkeys(SHARES), SCARY)]


def test_known_files():
    assert webvtt(ROWS) == f"WEBVTT - a.mov\n\n23:59:50;00\n00:00:59.500 --> 01:01:01.250\n{WORDS}\n"
    assert audacity(ROWS) == f"59.500000\t3661.250000\t23:59:50;00 {WORDS}\n"
    assert edl(ROWS).split("\r\n") == [
        "TITLE: a.mov",
        "FCM: DROP FRAME",
        "",
        "001  AX       V     C        23:59:50;00 00:00:10;00 23:59:50;00 00:00:10;00",
        f" |C:ResolveColorCocoa |M:{WORDS} |D:600",
        "* FROM CLIP NAME: a.mov",
        f"* LOC: 23:59:50;00 BLACK   {WORDS}",
        "",
        "",
    ]


def test_a_file_name_adds_no_line_cue_or_field():
    rows = [row | {"path": "é<b>\n\n00:01.000 --> 00:02.000\r002  AX |M:x.mov"} for row in ROWS]
    for write in (webvtt, edl):
        assert len(write(rows).splitlines()) == len(write(ROWS).splitlines())
    assert (webvtt(rows).count("-->"), webvtt(rows).count("<")) == (1, 0)
    assert edl(rows).isascii() and edl(rows).count("|M:") == 1


def test_exports_agree_and_a_saved_table_gives_them_again(shell, tmp_path, reel):
    shutil.copy(reel, tmp_path / "=1+1.mov")
    done = shell("muemo classify-film =1+1.mov --export a.csv --export a.vtt --export a.txt --export a.edl")
    assert "audio streams 1 (mono), 2 (mono)" in done.stderr
    assert done.stdout == (tmp_path / "a.csv").read_text()
    music = [row for row in csv.DictReader(done.stdout.splitlines()) if row["emotion_1"]]
    assert [row["id"] for row in music] == ["'=1+1"] * 2
    starts = pytest.approx([float(row["start"]) for row in music])
    with av.open(tmp_path / "a.vtt") as subtitles:
        assert [float(cue.pts * cue.time_base) for cue in subtitles.demux() if cue.size] == starts
    assert [float(line.split("\t")[0]) for line in (tmp_path / "a.txt").read_text().splitlines()] == starts
    events = [line.split() for line in (tmp_path / "a.edl").read_text().splitlines() if line[:3].isdigit()]
    assert [event[6:] for event in events] == [[row["timecode_in"], row["timecode_out"]] for row in music]
    assert shell("rm ./*.mov && muemo classify-film a.csv -o b.edl").stdout == ""
    assert (tmp_path / "b.edl").read_bytes() == (tmp_path / "a.edl").read_bytes()
    assert "also an input" in shell("muemo classify-film a.csv --export a.csv", code=2).stderr
