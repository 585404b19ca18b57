"""The figures of docs/model-card.md. Needs ffmpeg, and what `make model` needs."""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import muemo_cli
from benchmarks.harness import data_folder, print_table
from muemo_cli.arrays import Array
from muemo_cli.film.bundled import bundled_model
from muemo_cli.film.emotions import EMOTIONS, RATINGS, shares
from muemo_cli.tables.columns import matrix
from training import bundled, corpus, guard

EXPECTED = {
    "HAPPY": ["joyful"],
    "SAD": ["sad", "depressive"],
    "FEAR": ["scary"],
    "ANGER": ["aggressive"],
    "TENDER": ["calm", "relaxing"],
}
ALTERATIONS = {
    "20 dB quieter, 24-bit": ("wav", "-af volume=-20dB -c:a pcm_s24le"),
    "20 dB quieter, 16-bit": ("wav", "-af volume=-20dB"),
    "resampled to 48 kHz": ("wav", "-ar 48000"),
    "mp3, 128 kb/s": ("mp3", "-b:a 128k"),
    "AAC, 128 kb/s": ("m4a", "-b:a 128k -aac_coder fast"),
    "Opus, 32 kb/s mono, as Emotify is": ("opus", "-ac 1 -b:a 32k"),
    "Opus, 32 kb/s stereo": ("opus", "-b:a 32k"),
    "3 s of silence at each end": ("wav", "-af adelay=3000:all=1,apad=pad_dur=3"),
}


def pipe_scores(data: Path) -> None:
    """`extract | crossval`, on the given folds and on other splits by album."""
    table = muemo_cli.extract_audio(data / "soundtracks/audio", labels=data / "soundtracks/ratings.csv")

    def r2(**options: object) -> Array:
        return muemo_cli.crossval(table, target=list(RATINGS), **options)["r2"].to_numpy()

    rows = {
        "`kernel`, given folds": r2(fold_column="fold"),
        "`kernel`, mean of ten other album splits": np.mean([r2(seed=seed) for seed in range(10, 20)], axis=0),
        "`ridge`, given folds": r2(fold_column="fold", learner="ridge"),
    }
    print_table("R² of extract | crossval", ["", *RATINGS, "mean"], [(k, *v, v.mean()) for k, v in rows.items()])


def bundled_scores(data: Path) -> None:
    """The bundled model's recipe, out of fold."""
    film, pop = corpus.film(data), corpus.emotify(data)
    on_film, on_pop = bundled.out_of_fold(film, pop)
    r2 = 1 - np.mean((on_film - film.y) ** 2, axis=0) / film.y.var(axis=0)
    felt = bundled.felt_ratings(pop)
    r = [np.corrcoef(on_pop[:, index], felt[:, index])[0, 1] for index in (2, 5, 6, 7)]
    # Each fold is checked against intervals made from the other folds' misses.
    misses, covered = film.y - on_film, np.empty(film.y.shape)
    for fold in np.unique(film.folds):
        own = film.folds == fold
        below, above = np.quantile(misses[~own], [0.05, 0.95], axis=0)
        covered[own] = (misses[own] >= below) & (misses[own] <= above)
    rows = [
        ("film, R²", *r2, r2.mean()),
        ("film, 90% intervals cover", *covered.mean(axis=0), covered.mean()),
        ("Emotify, r", "", "", r[0], "", "", *r[1:], float(np.mean(r))),
    ]
    print_table("The bundled model, out of fold", ["", *RATINGS, "mean"], rows)

    chosen_as = np.array(muemo_cli.read_table(data / "soundtracks/ratings.csv")["design_class"].to_pylist())
    rows = []
    for name, ratings in (("predicted ratings", on_film), ("listeners' own ratings", film.y)):
        top = np.array(list(EMOTIONS))[np.argsort(-shares(dict(zip(RATINGS, ratings.T, strict=True))))[:, :3]]
        hits = [np.isin(top[chosen_as == design], words).any(axis=1) for design, words in EXPECTED.items()]
        firsts = ", ".join(f"{word} {times}" for word, times in Counter(top[:, 0].tolist()).most_common())
        rows.append((name, *(f"{h.sum()}/{len(h)}" for h in hits), np.concatenate(hits).mean(), firsts))
    print_table("The expected emotion is in the top three", ["rule applied to", *EXPECTED, "all", "first"], rows)

    x, kinds, groups = guard.examples(data, [film, pop])
    marked = np.empty(len(x), bool)
    for fold in range(4):
        own = groups % 4 == fold
        marked[own] = guard.fit_guard(x[~own], kinds[~own]).unfamiliar(x[own])
    rows = [(kind, int((kinds == kind).sum()), marked[kinds == kind].mean()) for kind in np.unique(kinds)]
    print_table("Marked unfamiliar, out of fold", ["sound", "excerpts", "share"], rows)


def robustness(data: Path) -> None:
    """How far the ratings move when the same music comes in another form."""
    clips = sorted((data / "soundtracks/audio").glob("*.mp3"))[::9]
    names = [target.name for target in bundled_model().targets]
    before, rows = matrix(muemo_cli.predict(clips), names), []
    for name, (suffix, options) in ALTERATIONS.items():
        with tempfile.TemporaryDirectory() as folder:
            for clip in clips:
                altered = f"{folder}/{clip.stem}.{suffix}"
                subprocess.run(["ffmpeg", "-v", "error", "-i", clip, *options.split(), altered], check=True)
            moves = np.abs(matrix(muemo_cli.predict(folder), names) - before)
        rows.append((name, f"{moves.mean():.3f}", f"{moves.max():.3f}"))
    print_table(f"Change of the eight ratings, {len(clips)} clips", ["", "mean", "largest"], rows)


def main() -> None:
    data = data_folder()
    pipe_scores(data)
    bundled_scores(data)
    robustness(data)


if __name__ == "__main__":
    main()
