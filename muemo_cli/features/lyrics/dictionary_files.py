"""The user's dictionaries: LIWC's .dic and .dicx, and tables of words and scores."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product

from muemo_cli.errors import MuemoError, listing
from muemo_cli.features.lyrics.dictionary import MAX_STEM, Condition, Dictionary, Entry, Pattern, united
from muemo_cli.features.lyrics.encoding import decoded
from muemo_cli.features.lyrics.spelling import folded, has_han, segmented, simplified
from muemo_cli.features.lyrics.vocabulary import words_of
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import looks_numeric, plain
from muemo_cli.tables.delimited import MISSING, split_rows
from muemo_cli.tables.read import sheet_rows

MAX_MEGABYTES = 64
MAX_ENTRIES = 500_000
MAX_CATEGORIES = 1_000
MAX_CELLS = 50_000_000
MAX_PHRASE_WORDS = 20
MAX_LINE = 10_000
MAX_GLOBS = 2_000
"""Each is tried on every word, unlike a stem."""

_FENCE = re.compile(r'^[ \t"]*%[ \t",;]*$', re.MULTILINE)
_CATEGORY = re.compile(r"(\d{1,9})\s+(\S.*)")
_CODE = re.compile(r"(\d{1,9})(?!\S)|(?:\(([\d ]+)\)|<([^<>]+)>) ?(\d{1,9})(?: ?/ ?(\d{1,9}))?(?!\S)")
_FIRST_CODE = re.compile(r" (?:\d+(?!\S)|\(\d[\d ]*\) ?\d|<[^<>]+> ?\d)")
_CONTEXT = re.compile(r"\(([\w' *]+)\) ?(\w\S*)")
_GLOB = re.compile(r"[\w']*(?:\*[\w']+)+\*?")
_REGULAR_EXPRESSION = re.compile(r"/.*[^\W\d]{2}.*/[a-z]?")
_VALUE = re.compile(r"[xX]|[\W_eE]*+\d[\d\WeE]*+")
_WORD_HEADERS = ("dicterm", "word", "words", "term", "entry", "token", "phrase", "词语", "词", "詞語", "詞")
_CATEGORY_HEADERS = ("category", "emotion", "sentiment")
_NOT_SCORES = ("id", "no", "no_", "nr", "number", "index", "")


def parse_dictionary(data: bytes, name: str) -> Dictionary:
    """The dictionary in a file's bytes. Its content tells its format, and `name` is that of the file."""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        text = "\n".join("\t".join(" ".join(cell.split()) for cell in row) for row in sheet_rows(data))
    else:
        text = re.sub(r"\r\n?", "\n", _text(data)).replace("\ufeff", "").replace("\x1a", "")
    if text.count("\n") > 2 * MAX_ENTRIES:
        raise MuemoError(f"it has over {2 * MAX_ENTRIES:,} lines, the limit for a dictionary")
    if len(_FENCE.findall(text)) > 1 or name.lower().endswith(".dic"):
        builder = _dic(text)
    else:
        try:
            builder = _table(list(split_rows(text + "\n")), dicx=name.lower().endswith(".dicx"))
        except csv.Error as error:
            raise MuemoError(f"this is not a readable table ({error})") from error
    return builder.finish(name)


def _text(data: bytes) -> str:
    try:
        return decoded(data)
    except MuemoError as error:
        raise MuemoError(
            "this is not text: it may be encrypted, as LIWC's own dictionaries are. Run LIWC itself on the lyrics, "
            "and join its exported results with `muemo merge`"
        ) from error


def column_name(text: str) -> str:
    """A category or file name as part of a column's name. `posemo (Positive Emotions)` becomes `posemo`."""
    text = unicodedata.normalize("NFKC", text)
    return re.sub(r"[\W_]+", "_", text.partition("(")[0].strip() or text).strip("_").lower()


class _Builder:
    """Collects entries, spelling each as the lyrics' words will be spelt."""

    def __init__(self, names: Sequence[str], *, averaged: bool = False) -> None:
        if not names:
            raise MuemoError("it has no categories or scores; see the formats in docs/lyrics.md")
        if len(names) > MAX_CATEGORIES:
            raise MuemoError(f"it has over {MAX_CATEGORIES:,} categories, the limit for a dictionary")
        columns = [column_name(name) or f"category_{index}" for index, name in enumerate(names, 1)]
        if repeated := {name for name in columns if columns.count(name) > 1 or name == "coverage"}:
            raise MuemoError(f"two columns would be called {listing(sorted(repeated))}; rename a category")
        self.dictionary = Dictionary(columns, averaged=averaged)
        self._written: dict[str, tuple[int, Entry, list[Condition]]] = {}
        self._replaced: list[int] = []
        self._contexts: list[tuple[int, str, Condition]] = []

    def add(self, line: int, word: str, entry: Entry, conditions: Iterable[Condition] = ()) -> None:
        if word in self._written and self._written[word][1] != entry:
            self._replaced.append(line)
        self._written[word] = line, entry, list(conditions)
        if len(self._written) > min(MAX_ENTRIES, MAX_CELLS // len(self.dictionary.columns)):
            raise MuemoError(f"it has over {MAX_ENTRIES:,} entries, or {MAX_CELLS:,} entries times categories")

    def add_in_context(self, line: int, context: str, word: str, entry: Entry, codes: dict[int, int]) -> None:
        """An entry such as `(i) like`: the context is the words before, or a category that the word before is in."""
        columns = self.dictionary.columns
        if context.isdecimal() and len(context) < 10 and int(context) in codes:
            condition = Condition(entry, after_columns=frozenset({codes[int(context)]}), replaces=True)
        else:
            named = frozenset({columns.index(context)} if context in columns else ())
            condition = Condition(entry, after_columns=named, after_words=_patterns(line, context)[0], replaces=True)
        self._contexts.append((line, word, condition))

    def finish(self, name: str) -> Dictionary:
        dictionary = self.dictionary
        rows = [(line, word, (), [condition]) for line, word, condition in self._contexts]
        for line, word, entry, conditions in [
            *rows,
            *((one[0], word, *one[1:]) for word, one in self._written.items()),
        ]:
            for pattern in _patterns(line, word):
                if len(pattern) > 1 and conditions:
                    raise MuemoError(f"line {line}: a condition goes with a single word, not with '{word}'")
                if len(pattern) > 1:
                    dictionary.phrases[pattern] = united(dictionary.phrases.get(pattern, ()), entry)
                elif pattern:
                    if not any(condition.replaces for condition in conditions):
                        dictionary.words[pattern[0]] = united(dictionary.words.get(pattern[0], ()), entry)
                    if conditions:
                        dictionary.conditions.setdefault(pattern[0], []).extend(conditions)
        if not (dictionary.words or dictionary.phrases or dictionary.conditions):
            raise MuemoError("it has no words")
        if sum("*" in word[:-1] for word in self._written) > MAX_GLOBS:
            raise MuemoError(f"it has over {MAX_GLOBS:,} entries with a * before their end, the limit for those")
        if self._replaced:
            log.warning("%s: a word is listed again in line %s; its last line counts", name, listing(self._replaced, 5))
        if hidden := self._hidden():
            log.warning("%s: a wildcard hides %s: %s", name, count(len(hidden), "word"), listing(hidden, 3))
        return dictionary

    def _hidden(self) -> list[str]:
        """The entries that would count differently if a wildcard did not take their words first."""
        words = self.dictionary.words
        if not any(word.endswith("*") for word in words):
            return []
        takers = ((word, self.dictionary.pattern(word) or word) for word in words)
        return [f"{word} (by {taker})" for word, taker in takers if words[taker] != words[word]]


def _patterns(line: int, written: str) -> list[Pattern]:
    """The token sequences that an entry stands for. A Chinese one may be cut up in a song, or be a single word."""
    if written.isascii() and written.isalpha():
        return [tuple(words_of(written))]
    if not any(char.isalnum() for char in written):
        return [()]
    if _REGULAR_EXPRESSION.fullmatch(written):
        raise MuemoError(f"line {line}: regular expressions are not read; write '{written[:70]}' as words with *")
    choices = []
    for part in written.replace("＊", "*").replace("_", " ").split():
        stem = part.rstrip("*")
        if not stem or len(stem) > MAX_STEM:
            raise MuemoError(f"line {line}: a word has 1 to {MAX_STEM} letters, and may end in *: '{written[:70]}'")
        if _GLOB.fullmatch(folded(part)):
            choices.append([[folded(simplified(part))]])
            continue
        cuts = dict.fromkeys(
            [simplified(stem), segmented(stem)] if has_han(stem) and part == written else [segmented(stem)]
        )
        if part == stem:
            choices.append([words_of(cut) for cut in cuts])
        else:
            # The letter keeps a stem such as `lovin*` from being respelt as a whole word would be.
            choices.append([[*found[:-1], found[-1][:-1] + "*"] for found in (words_of(c.strip() + "x") for c in cuts)])
    patterns = [tuple(word for part in parts for word in part) for parts in product(*choices)]
    if max(map(len, patterns)) > MAX_PHRASE_WORDS:
        raise MuemoError(f"line {line}: a phrase has at most {MAX_PHRASE_WORDS} words")
    return [pattern for pattern in patterns if "*" not in pattern[-1:]] or [()]


def _dic(text: str) -> _Builder:
    lines = text.split("\n")
    fences = [index for index, line in enumerate(lines) if "%" in line and _FENCE.match(line)][:2]
    if len(fences) < 2:
        raise MuemoError("a .dic file lists its categories between two lines of %, and its words after them")
    # A spreadsheet that saves a .dic file again puts commas or semicolons between its cells.
    saved = re.match(r'[\s",;]*\d+"? ?([,;])', "\n".join(lines[fences[0] + 1 : fences[1]]))
    rows = list(_dic_rows(lines, fences[0] + 1, saved[1] if saved else "\t"))
    codes: dict[int, int] = {}
    names: list[str] = []
    for number, cells in (row for row in rows if row[0] <= fences[1]):
        category = _CATEGORY.fullmatch(" ".join(cells))
        if not category or int(category[1]) in codes:
            raise MuemoError(
                f"line {number}: expected a new category number and its name, not '{' '.join(cells)[:60]}'"
            )
        codes[int(category[1])] = len(names)
        names.append(category[2])
    builder = _Builder(names)
    for number, cells in rows:
        if number > fences[1] + 1 and cells != ["%"]:
            _dic_entry(builder, number, cells, codes)
    return builder


def _dic_rows(lines: list[str], first: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(lines[first:], first + 1):
        if len(line) > MAX_LINE:
            raise MuemoError(f"line {number} has over {MAX_LINE:,} characters")
        cells = next(csv.reader([line], delimiter=separator), []) if '"' in line else line.split(separator)
        if cells := [" ".join(cell.split()) for cell in cells if cell.strip()]:
            yield number, cells


def _dic_entry(builder: _Builder, line: int, cells: list[str], codes: dict[int, int]) -> None:
    def column(code: str) -> int:
        if len(code) > 9 or int(code) not in codes:
            raise MuemoError(f"line {line}: category {code[:12]} is not declared between the % lines")
        return codes[int(code)]

    def entry(*found: str) -> Entry:
        return united(tuple((column(code), 1.0) for code in found if code))

    word, rest = cells[0], " ".join(cells[1:])
    start = _FIRST_CODE.search(word)
    if start and (not rest or _is_codes(word[start.start() :], codes)):
        word, rest = word[: start.start()], f"{word[start.end() - len(start[0]) :]} {rest}"
    if not rest or _CODE.sub("", rest).strip():
        raise MuemoError(f"line {line}: expected a word, a tab and category numbers, not '{' '.join(cells)[:60]}'")
    found = _CODE.findall(rest)
    conditions = [
        Condition(
            entry(then),
            entry(otherwise),
            after_columns=frozenset(map(column, after.split())),
            before_words=_patterns(line, before)[0],
        )
        for code, after, before, then, otherwise in found
        if not code
    ]
    plain_entry = entry(*(code for code, *_ in found))
    if context := _CONTEXT.fullmatch(word):
        builder.add_in_context(line, context[1].strip(), context[2], plain_entry, codes)
    else:
        builder.add(line, word, plain_entry, conditions)


def _is_codes(text: str, codes: dict[int, int]) -> bool:
    """True of the end of `happy 1`, where a space stands for a tab, but not of `catch 22`."""
    return not _CODE.sub("", text).strip() and all(not code or int(code) in codes for code, *_ in _CODE.findall(text))


def _table(raw: Sequence[Sequence[str]], *, dicx: bool) -> _Builder:
    """A .dicx file or a table of scores: a word in each row, and a column for each category or score."""
    if all(len(row) < 2 for row in raw):
        raw = [row[0].rsplit(None, 1) if row else [] for row in raw]
    rows = [(number, [cell.strip() for cell in row]) for number, row in enumerate(raw, 1) if "".join(row).strip()]
    named = (at for at, (_, row) in enumerate(rows[:20]) if _is_header(row))
    first = next(named, next((at for at, (_, row) in enumerate(rows) if sum(map(bool, row)) > 1), None))
    if first is None:
        raise MuemoError("expected a word and its scores or categories in each row; see the formats in docs/lyrics.md")
    header, body = rows[first][1], rows[first + 1 :]
    if header[1:] and _number(header[1]) is not None:
        header, body = ["word", "score", *(f"score_{at}" for at in range(2, len(header)))], rows[first:]
    for number, row in body:
        if any(row[len(header) :]):
            raise MuemoError(f"line {number} has more cells than the first; put quotes around a comma in a cell")
        row += [""] * (len(header) - len(row))
    labels = list(map(plain, header))
    places = range(len(header))
    worded = (at for at in places if any(row[at] and _number(row[at]) is None for _, row in body))
    word = next(chain((at for at in places if labels[at] in _WORD_HEADERS), worded), None)
    if word is None:
        raise MuemoError("no column holds words; see the formats in docs/lyrics.md")
    others = [at for at, label in enumerate(labels) if at != word and label not in _NOT_SCORES]
    dicx = dicx or labels[word] == "dicterm"
    valued = [at for at in others if dicx or _holds_values([row[at] for _, row in body])]
    category = next((at for at in others if labels[at] in _CATEGORY_HEADERS and at not in valued), None)
    if category is not None and len(valued) < 2:
        return _long_table(body, word, category, valued)
    marked = dicx or any(row[at].lower() == "x" for _, row in body for at in valued)
    builder = _Builder([header[at] for at in valued], averaged=not marked)
    for number, row in body:
        weights = enumerate(_weight(number, row[at]) for at in valued)
        entry = tuple((at, weight) for at, weight in weights if weight is not None and (weight or not marked))
        if entry and not row[word]:
            raise MuemoError(f"line {number} has no word")
        if entry and (context := _CONTEXT.fullmatch(row[word])):
            builder.add_in_context(number, context[1].strip(), context[2], entry, {})
        elif entry:
            builder.add(number, row[word], entry)
    return builder


def _long_table(body: list[tuple[int, list[str]]], word: int, category: int, valued: list[int]) -> _Builder:
    """Rows of a word, one of its categories and perhaps a weight."""
    columns: dict[str, int] = {}
    entries: dict[str, tuple[int, Entry]] = {}
    for number, row in body:
        if not row[word] or not row[category]:
            raise MuemoError(f"line {number} needs both a word and a category")
        column = columns.setdefault(column_name(row[category]), len(columns))
        if weight := _weight(number, row[valued[0]]) if valued else 1.0:
            entries[row[word]] = number, united(entries.get(row[word], (0, ()))[1], ((column, weight),))
    builder = _Builder(list(columns))
    for written, (number, entry) in entries.items():
        builder.add(number, written, entry)
    return builder


def _is_header(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    named = any(plain(cell) in _WORD_HEADERS for cell in filled)
    return named and len(filled) > 1 and not any(cell.lower() == "x" or _number(cell) is not None for cell in filled)


def _holds_values(cells: list[str]) -> bool:
    """True of a column that is mostly numbers or X: a part of speech or a gloss is not a score."""
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    return 2 * sum(_VALUE.fullmatch(cell) is not None for cell in filled) >= max(1, len(filled))


def _number(cell: str) -> float | None:
    cell = cell.replace(",", ".").replace("−", "-")
    return float(cell) if looks_numeric(cell) and math.isfinite(float(cell)) else None


def _weight(line: int, cell: str) -> float | None:
    if cell.lower() in (*MISSING, "-"):
        return None
    weight = 1.0 if cell.lower() == "x" else _number(cell)
    if weight is None:
        raise MuemoError(f"line {line}: '{cell[:40]}' should be a number, an X or empty")
    return weight
