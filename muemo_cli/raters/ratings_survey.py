"""The tables that `ratings` makes of a survey with categorical answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, listing, suggestion
from muemo_cli.film.emotions import EMOTIONS
from muemo_cli.film.moods import SYNONYMS, words
from muemo_cli.messages import count, log
from muemo_cli.raters.panel import Panel
from muemo_cli.raters.ratings_input import Coded, coded, first_column, item_column
from muemo_cli.raters.ratings_sheet import item_facts
from muemo_cli.raters.reliability import krippendorff
from muemo_cli.raters.survey import correlations, pair_tests, shares, tally
from muemo_cli.tables.columns import float_column
from muemo_cli.tables.ids import match_ids

MAX_CATEGORIES = 100
MAX_COMPARED = 1000
CONTRADICTIONS = 2
"""A respondent who contradicts this many anchors is left out."""

EMOTION_HEADERS = ("emotion", "emotion_1", "emotion1", "first_emotion", "feeling")
_SECOND_HEADERS = ("emotion_2", "emotion2", "second_emotion", "other_emotion", "secondary_emotion", "second")
_COLOURS = [colour.name for colour in EMOTIONS.values()]
_COLOUR_SYNONYMS = {"gray": "grey", "lightgreen": "light green", "darkgreen": "dark green"}


@dataclass(frozen=True)
class Survey:
    """Answers, one in each place of these columns."""

    excerpts: Coded
    about: pa.Table
    """A row per excerpt: its id, and whatever else is the same in all of its rows."""
    moods: Coded | None
    raters: Coded | None
    emotions: Coded
    second: Array
    """Codes into the same names as `emotions`."""
    colours: Coded | None
    kept: Array
    """False for the answers of respondents who failed the anchors."""
    contradicted: Array | None = None
    """How many anchors each respondent contradicted."""

    def counts(self, rows: Coded, answers: Array, categories: Sequence[str]) -> Array:
        """Excerpts or moods by categories: how often the respondents who were kept chose each."""
        counted = self.kept & (rows.codes >= 0)
        return tally(rows.codes[counted], answers[counted], (len(rows.names), len(categories)))


def read_survey(table: pa.Table, used: list[str | None], items: Coded, raters: Coded | None, emotion: str) -> Survey:
    """The answers in a table with a row per respondent and excerpt. `used` are its excerpt and respondent columns."""
    mood, second, colour = (first_column(table, names) for names in (["mood"], _SECOND_HEADERS, ["colour", "color"]))
    both = pa.chunked_array(
        [chunk for name in (emotion, second) if name for chunk in table[name].cast(pa.string()).chunks]
    )
    codes, names = _categories(both, emotion, list(EMOTIONS), SYNONYMS)
    others = [name for name in table.column_names if name not in (*used, "id", emotion, second, colour)]
    if (
        raters
        and (repeats := len(items.codes) - len(np.unique(raters.codes * len(items.names) + items.codes)))
        and mood not in used
    ):
        log.warning(
            "%s repeated the same respondent's earlier one on that excerpt; counting each", count(repeats, "answer")
        )
    return Survey(
        items,
        item_facts(table, items, others),
        _grouped(table[mood]) if mood and mood != emotion else None,
        raters,
        Coded(codes[: table.num_rows], names),
        codes[table.num_rows :] if second else np.full(table.num_rows, -1),
        _categories(table[colour], colour, _COLOURS, _COLOUR_SYNONYMS) if colour else None,
        np.ones(table.num_rows, bool),
    )


def _grouped(column: pa.ChunkedArray, synonyms: Mapping[str, str] | None = None, first: Sequence[str] = ()) -> Coded:
    """A column's words, whatever their case and spacing: those in `first`, then the others in alphabetical order."""
    codes, written = coded(column)
    meant = [(synonyms or {}).get(words(text), words(text)) for text in written]
    place = {name: index for index, name in enumerate([*first, *sorted(set(meant) - {"", *first})])}
    return Coded(np.array([*(place.get(name, -1) for name in meant), -1])[codes], list(place))


def _categories(column: pa.ChunkedArray, header: str, nine: list[str], synonyms: Mapping[str, str]) -> Coded:
    """The answers: the paper's nine categories if they are mostly those, and else the survey's own."""
    own = _grouped(column)
    if not 0 < len(own.names) <= MAX_CATEGORIES:
        raise MuemoError(f"column '{header}' has {len(own.names)} different answers; it takes 1 to {MAX_CATEGORIES}")
    strays = [name for name in own.names if name not in nine and name not in synonyms]
    if len(own.names) - len(strays) < 5 and (strays or not set(own.names) - set(synonyms) - {"sad", "calm"}):
        return own
    for stray in strays:
        if get_close_matches(stray, nine, cutoff=0.8):
            raise MuemoError(f"column '{header}' has the answer '{stray}'. {suggestion(stray, nine)}")
    return _grouped(column, synonyms, nine)


def with_anchors(survey: Survey, anchors: pa.Table) -> Survey:
    """Without the respondents whose first emotion was not an accepted one for two or more of the anchors."""
    if survey.raters is None:
        raise MuemoError("--anchors needs to know the respondents; name their column with --rater-column")
    rows, accepted = _accepted(anchors, survey)
    answered = (rows.codes >= 0) & (survey.emotions.codes >= 0)
    wrong = answered & accepted[rows.codes].any(axis=1) & ~accepted[rows.codes, survey.emotions.codes]
    pairs = np.unique(np.column_stack([survey.raters.codes, rows.codes])[wrong], axis=0)
    contradicted = np.bincount(pairs[:, 0], minlength=len(survey.raters.names))
    dropped = np.flatnonzero(contradicted >= CONTRADICTIONS)
    if len(dropped) == len(contradicted):
        raise MuemoError(f"every respondent contradicts {CONTRADICTIONS} or more anchors; check the accepted emotions")
    if len(dropped):
        named = listing(survey.raters.names[rater] for rater in dropped)
        among = count(len(contradicted), "respondent")
        log.warning("leaving out %d of %s for contradicting the anchors: %s", len(dropped), among, named)
    else:
        log.info("no respondent contradicts %d or more anchors", CONTRADICTIONS)
    return replace(survey, kept=~np.isin(survey.raters.codes, dropped), contradicted=contradicted)


def _accepted(table: pa.Table, survey: Survey) -> tuple[Coded, Array]:
    """The survey's excerpts or moods, whichever the anchors name, and which emotions are accepted for each."""
    key = item_column(table, None) or first_column(table, ["mood", "anchor"])
    columns = [name for name in table.column_names if name != key and re.search("emotion|accept|answer", name.lower())]
    if not key or not columns:
        raise MuemoError("it needs the columns `excerpt` and `emotions`, the accepted ones, such as 'sad, depressive'")
    by_mood = survey.moods is not None and key == first_column(table, ["mood"])
    rows = survey.moods if survey.moods and by_mood else survey.excerpts
    written = [words(text or "") if by_mood else text for text in table[key].cast(pa.string()).to_pylist()]
    meaning, names = match_ids(filter(None, written), rows.names), survey.emotions.names
    if unknown := [name for name in written if name and name not in meaning]:
        raise MuemoError(f"the survey has no '{unknown[0]}'. {suggestion(unknown[0], rows.names)}")
    accepted = np.zeros((len(rows.names), len(names)), bool)
    for name, row in zip(written, table.select(columns).to_pylist(), strict=True):
        phrases = [words(part) for cell in row.values() for part in re.split(r"[,;|/+]", str(cell or ""))]
        for word in (word for phrase in phrases for word in ([phrase] if phrase in names else phrase.split())):
            emotion = word if word in names else SYNONYMS.get(word, word)
            if emotion not in names:
                raise MuemoError(f"'{word}' is not one of the survey's emotions. {suggestion(word, names)}")
            if name:
                accepted[rows.names.index(meaning[name]), names.index(emotion)] = True
    if accepted.any(axis=1).sum() < CONTRADICTIONS:
        raise MuemoError(f"it needs {CONTRADICTIONS} or more anchors with accepted emotions")
    return rows, accepted


def share_table(survey: Survey, *, by_mood: bool, second_weight: float) -> pa.Table:
    """Each excerpt's or mood's shares of the emotions (Table 4), and the number of answers behind them."""
    rows = survey.moods if by_mood else survey.excerpts
    if rows is None:
        raise MuemoError("the survey has no `mood` column; leave out --result for the shares of each excerpt")
    names = survey.emotions.names
    first = survey.counts(rows, survey.emotions.codes, names)
    other = np.where(survey.second == survey.emotions.codes, -1, survey.second)
    if not second_weight and (other >= 0).any():
        log.info("only first emotions are counted, as in the paper; --second-weight counts second ones too")
    values = shares(first + second_weight * survey.counts(rows, other, names))
    about = {"mood": rows.names} if by_mood else dict(zip(survey.about.column_names, survey.about.columns, strict=True))
    columns = {
        f"share_{name.replace(' ', '_')}": float_column(column) for name, column in zip(names, values.T, strict=True)
    }
    return pa.table(about | columns | {"n": first.sum(axis=1)})


def pair_table(survey: Survey, alpha: float) -> pa.Table:
    """A chi-square test for each pair of moods, or of excerpts if there are no moods (Table 6)."""
    rows, noun = (survey.moods, "mood") if survey.moods else (survey.excerpts, "excerpt")
    if not 2 <= len(rows.names) <= MAX_COMPARED:
        raise MuemoError(f"comparing pairs takes 2 to {MAX_COMPARED:,} {noun}s, and there are {len(rows.names):,}")
    tests = pair_tests(survey.counts(rows, survey.emotions.codes, survey.emotions.names))
    log.info("%d of %s differ at p < %g", (tests.p < alpha).sum(), count(len(tests.p), "pair"), alpha)
    names = pa.array(rows.names)
    return pa.table(
        {
            f"{noun}_1": names.take(tests.first),
            f"{noun}_2": names.take(tests.second),
            "chi2": float_column(tests.chi2),
            "df": tests.df,
            "p": float_column(tests.p),
            "different": pa.array(tests.p < alpha, mask=np.isnan(tests.p)),
            "min_expected": float_column(tests.min_expected),
        }
    )


def colour_table(survey: Survey) -> pa.Table:
    """The correlation, across moods or excerpts, of each emotion's share with each colour's (Table 7)."""
    if survey.colours is None:
        raise MuemoError("the survey has no `colour` column")
    rows, emotions, colours = survey.moods or survey.excerpts, survey.emotions.names, survey.colours.names
    felt, seen = (shares(survey.counts(rows, *answers)) for answers in (survey.emotions, survey.colours))
    both = np.isfinite(felt[:, 0] + seen[:, 0])
    if both.sum() < 3:
        raise MuemoError("a correlation needs three or more moods or excerpts with both emotions and colours")
    r, p = correlations(felt[both], seen[both])
    pairs = [(emotion, colour) for emotion in emotions for colour in colours]
    return pa.table(
        {
            "emotion": [emotion for emotion, _ in pairs],
            "colour": [colour for _, colour in pairs],
            "r": float_column(r.ravel()),
            "p": float_column(p.ravel()),
            "n": np.full(r.size, both.sum()),
            "paired": [emotion in EMOTIONS and EMOTIONS[emotion].name == colour for emotion, colour in pairs],
        }
    )


def agreement_table(survey: Survey) -> pa.Table:
    """Krippendorff's nominal alpha for the emotions and the colours."""
    rows = []
    for name, answers in (("emotion", survey.emotions), ("colour", survey.colours)):
        if answers is not None:
            given = survey.kept & (answers.codes >= 0)
            panel = Panel(survey.excerpts.codes, None, answers.codes).take(given)
            raters = len(np.unique(survey.raters.codes[given])) if survey.raters else None
            rows.append(
                {"target": name, "items": len(np.unique(panel.items)), "raters": raters, "ratings": given.sum()}
            )
            rows[-1]["krippendorff_nominal"] = float_column(np.array([krippendorff(panel, "nominal")]))[0].as_py()
    return pa.Table.from_pylist(rows)


def respondent_table(survey: Survey) -> pa.Table:
    """Each respondent's number of answers and, with anchors, how many they contradicted."""
    if survey.raters is None:
        raise MuemoError("no column says who gave each answer; name it with --rater-column")
    columns = {
        "rater": survey.raters.names,
        "n": np.bincount(survey.raters.codes, survey.emotions.codes >= 0).astype(int),
    }
    if survey.contradicted is not None:
        columns |= {"contradicted": survey.contradicted, "dropped": survey.contradicted >= CONTRADICTIONS}
    return pa.table(columns)
