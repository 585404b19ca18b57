"""Every set's labels on the bundled model's scales. All the mappings here are model-written."""

from collections.abc import Mapping

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.film.emotions import EMOTIONS, RATINGS
from muemo_cli.tables.columns import matrix, numbers
from training.corpus import FELT, Corpus

QUADRANTS = {
    "Q1": ("joyful", "energetic"),
    "Q2": ("aggressive", "scary", "exciting"),
    "Q3": ("sad", "depressive"),
    "Q4": ("calm", "relaxing"),
}
"""The emotions of each of 4Q's quadrants."""

INTENDED = {
    "HAPPY": ("joyful",),
    "SAD": ("sad", "depressive"),
    "FEAR": ("scary",),
    "ANGER": ("aggressive",),
    "TENDER": ("calm", "relaxing"),
}
"""The emotions that some of the film clips were chosen as examples of."""

_EMOTION_TAGS = {
    "aggressive": "angry hostile fierce harsh aggressive confrontational outraged rebellious thuggish raucous",
    "calm": "calm peaceful quiet reserved ethereal atmospheric spiritual reverent restrained sparse",
    "depressive": "gloomy bleak bitter brooding cold detached",
    "energetic": "energetic exciting lively rousing fiery spicy boisterous strong gutsy intense rollicking pulsing",
    "exciting": "tense anxious nervous jittery urgent volatile reckless manic explosive intense thrilling",
    "joyful": "joyous happy cheerful carefree playful positive fun summery celebratory gleeful bright giddy",
    "relaxing": "soothing relaxed gentle soft laid-back mellow smooth warm sweet intimate lush romantic",
    "sad": "sad somber lonely melancholy weary plaintive anguished distraught",
    "scary": "menacing ominous eerie spooky unsettling paranoid nihilistic malevolent",
}
_QUADRANT_RATINGS = {
    "valence": (5.7, 2.7, 2.9, 5.0),
    "energy": (5.2, 5.7, 3.3, 2.9),
    "tension": (3.4, 5.7, 3.5, 2.4),
    "anger": (1.4, 4.6, 1.6, 1.1),
    "fear": (1.1, 2.6, 1.6, 1.1),
    "happy": (5.3, 1.5, 1.7, 2.8),
    "sad": (1.3, 1.6, 4.6, 2.8),
    "tender": (2.0, 1.1, 3.0, 4.8),
}
"""What a song of each quadrant stands for. Its tags add to anger and fear."""

WORDS = """
angry anguished anxious atmospheric bitter bleak boisterous bright brooding carefree celebratory cheerful cold delicate
dreamy eerie elegant ethereal fierce fiery fun gentle gloomy happy harsh hostile humorous hypnotic innocent intense
intimate joyous laid-back light lively lonely lush malevolent mellow menacing nervous nocturnal nostalgic ominous
paranoid passionate peaceful playful poignant positive quiet rebellious reckless relaxed reverent romantic rousing
rustic sensual sexy smooth soft somber soothing sparkling sparse spiritual summery sweet tense theatrical unsettling
urgent volatile warm weary whimsical
""".split()  # noqa: SIM905
"""The tags of 4Q that people search by. Only those that prove learnable are shipped."""

_STYLES = {
    "Pop/Rock": "60s 80s Metal Pop Rock pop rock",
    "Electronic": "Dance Electronic electronic",
    "Jazz": "Jazz",
    "International": "",
    "R&B": "Funk R&B",
    "Blues": "",
    "Country": "Country",
    "Vocal": "",
    "Rap": "Hip-hop",
    "Latin": "",
    "Reggae": "",
    "Folk": "Folk",
    "New Age": "Ambient",
    "Stage & Screen": "Film",
    "Avant-Garde": "",
    "Classical": "Classical classical",
}
"""4Q's genres, and those of the other sets that count as each."""


def cells(corpus: Corpus, column: str) -> list[set[str]]:
    """A column of lists, such as `Sad; Gloomy`."""
    return [set((cell or "").split("; ")) for cell in corpus.labels[column].to_pylist()]


def quadrants(corpus: Corpus) -> Array:
    """0 to 3, for 4Q."""
    return np.array([list(QUADRANTS).index(name) for name in corpus.labels["quadrant"].to_pylist()])


def tagged(corpus: Corpus, words: list[str]) -> Array:
    """Clips by words: 1 where a song of 4Q has the tag."""
    return np.array([[word.title() in moods for word in words] for moods in cells(corpus, "moods")], float)


def ratings(corpus: Corpus) -> Array:
    """Clips by `RATINGS`, with NaN where a set says nothing."""
    labels = corpus.labels
    known: Mapping[str, Array]
    if corpus.name == "soundtracks":
        return matrix(labels, list(RATINGS))
    if corpus.name == "musifeast":  # 1 to 5, onto 1 to 7
        known = {"valence": 1.5 * numbers(labels, "valence") - 0.5, "energy": 1.5 * numbers(labels, "arousal") - 0.5}
    elif corpus.name == "4q":
        known = {name: np.array(values)[quadrants(corpus)] for name, values in _QUADRANT_RATINGS.items()}
        counts = _tag_counts(corpus)
        known["anger"] += 0.75 * counts["aggressive"].clip(max=2)
        known["fear"] += counts["scary"].clip(max=2)
    elif corpus.name == "emotify":
        felt = _felt(corpus)
        soothing = felt["tenderness"] + felt["calmness"]
        pleasant = felt["joyful_activation"] + (felt["amazement"] + soothing) / 2 - felt["sadness"] - felt["tension"]
        rousing = felt["joyful_activation"] + felt["power"] + felt["tension"] - soothing - felt["sadness"]
        known = {
            "valence": _placed(pleasant, 4.5, 0.8),
            "energy": _placed(rousing, 4.0, 1.1),
            "tension": 2 + 7 * felt["tension"],
            "happy": 1 + 7 * felt["joyful_activation"],
            "sad": 1 + 8 * felt["sadness"],
            "tender": 1 + 9 * felt["tenderness"],
        }
    else:
        exciting, happy, pleasant = matrix(labels, ["exciting", "happy", "pleasant"]).T
        # These are lullabies, and songs for love, dancing and healing: however raw the voice, few mean to threaten.
        known = {
            "valence": _placed(happy + pleasant, 4.5, 0.6),
            "energy": _placed(exciting, 3.6, 0.9),
            "tension": _placed(exciting - pleasant, 3.0, 0.6),
            **dict.fromkeys(("anger", "fear"), _placed(exciting - pleasant, 1.3, 0.1)),
            "happy": _placed(happy, 3.0, 1.0),
            "sad": _placed(-happy, 2.8, 0.9),
            "tender": _placed(pleasant - 1.5 * exciting, 3.3, 0.9),
        }
    return np.column_stack([known.get(name, np.full(labels.num_rows, np.nan)) for name in RATINGS])


def firsts(corpus: Corpus) -> Array:
    """Clips by `EMOTIONS`: which may rightly come first. Any may, where the labels do not say."""
    if corpus.name == "4q":
        return np.array([np.isin(list(EMOTIONS), words) for words in QUADRANTS.values()])[quadrants(corpus)]
    if corpus.name == "soundtracks":
        chosen_as = corpus.labels["design_class"].to_pylist()
        return np.array([np.isin(list(EMOTIONS), INTENDED.get(name, list(EMOTIONS))) for name in chosen_as])
    felt = shares(corpus)
    return ~(felt < felt.max(axis=1, keepdims=True) / 8)


def shares(corpus: Corpus) -> Array:
    """Clips by `EMOTIONS`, summing to 1; NaN for a set that names no emotions."""
    if corpus.name == "4q":
        counts = _tag_counts(corpus)
        counts["sad"] += 0.4  # the quadrant's own name, which its songs' tags take for granted
        return _normalised({name: (counts[name] + 0.15) ** 0.5 for name in EMOTIONS}, firsts(corpus))
    if corpus.name == "emotify":
        felt = _felt(corpus)
        strengths = {
            "aggressive": 2.5 * felt["tension"] * felt["power"],
            "calm": felt["calmness"],
            "depressive": 0.6 * felt["sadness"] + 0.3 * felt["solemnity"],
            "energetic": 1.1 * felt["power"],
            "exciting": 0.6 * felt["tension"] + 0.4 * felt["amazement"],
            "joyful": felt["joyful_activation"],
            "relaxing": felt["tenderness"] + 0.4 * felt["calmness"],
            "sad": felt["sadness"] + 0.3 * felt["nostalgia"],
            "scary": felt["tension"] * (felt["solemnity"] + felt["sadness"]),
        }
        return _normalised(strengths)
    if corpus.name != "soundtracks":
        return np.full((corpus.labels.num_rows, len(EMOTIONS)), np.nan)
    return (rated_shares(ratings(corpus)) + rated_shares(ratings(corpus), firsts(corpus))) / 2


def rated_shares(rated: Array, allowed: Array | bool = True) -> Array:
    """The shares that rows of the eight ratings stand for, by the meaning of the words."""
    valence, energy, tension, anger, fear, happy, sad, tender = ((rated - 1) / 6).clip(0.01, 1).T
    strengths = {
        "aggressive": anger * (0.5 + energy),
        "calm": (1 - tension) * (1 - energy) * (1 - 0.6 * sad),
        "depressive": 1.8 * sad * (1 - valence),
        "energetic": 1.2 * energy * valence**0.5 * (1 - tender) * (1 - 0.4 * happy),
        "exciting": 1.2 * energy * tension * (1 - 0.6 * fear) * (1 - 0.6 * anger),
        "joyful": happy,
        "relaxing": tender * (0.3 + valence),
        "sad": sad * (0.3 + valence),
        "scary": 0.9 * fear,
    }
    return _normalised(strengths, allowed)


def styles(corpus: Corpus) -> Array:
    """Clips by styles: a unit vector of the genres that a clip has."""
    named = {"soundtracks": "Stage & Screen", "nhs": "International"}.get(corpus.name)
    column = "genres" if corpus.name == "4q" else "genre"
    genres = [{named}] * corpus.labels.num_rows if named else cells(corpus, column)
    has = np.array([[bool(own & {style, *others.split()}) for style, others in _STYLES.items()] for own in genres])
    return has / np.sqrt(has.sum(axis=1, keepdims=True).clip(min=1))


def _felt(corpus: Corpus) -> dict[str, Array]:
    return dict(zip(FELT, matrix(corpus.labels, FELT).T, strict=True))


def _tag_counts(corpus: Corpus) -> dict[str, Array]:
    return {name: tagged(corpus, words.split()).sum(axis=1) for name, words in _EMOTION_TAGS.items()}


def _placed(values: Array, mean: float, spread: float) -> Array:
    """Values on a scale of their own, moved to a plausible place on ours."""
    return mean + spread * (values - values.mean()) / values.std()


def _normalised(strengths: Mapping[str, Array], allowed: Array | bool = True) -> Array:
    """Shares, in which the strongest emotions stand out."""
    sharpened = (np.column_stack([strengths[name] for name in EMOTIONS]) ** 3 + 1e-9) * allowed
    return sharpened / sharpened.sum(axis=1, keepdims=True)
