"""The formats that lyrics come in. Each is known by its maker's signature, and rewritten as LRC."""

from muemo_cli.features.lyrics.layouts import qrc, subtitles, ttml

LAYOUTS = (
    (subtitles.is_webvtt, subtitles.webvtt_as_lrc),
    (ttml.is_ttml, ttml.as_lrc),
    (qrc.is_qrc, qrc.as_lrc),
    (subtitles.is_subrip, subtitles.subrip_as_lrc),
)


def as_lrc(text: str) -> str:
    """A song as LRC. Plain text, LRC and its word-timed kin (YRC, bare QRC) are that already."""
    for recognises, rewrite in LAYOUTS:
        if recognises(text):
            return rewrite(text)
    return text
