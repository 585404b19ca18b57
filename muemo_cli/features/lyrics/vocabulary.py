"""Text as an array of token numbers, so that each distinct word is looked up only once."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from muemo_cli.arrays import Array
from muemo_cli.features.lyrics.builtin import english, lookup
from muemo_cli.features.lyrics.features import PUNCTUATION
from muemo_cli.features.lyrics.spelling import has_han, segmented, tokens

# The kinds of token. Words come first, then the line break, then one kind for each entry of PUNCTUATION.
LATIN, CHINESE, KANA, OTHER_SCRIPT, NUMBER, BREAK, SYMBOL = range(7)
KINDS = SYMBOL + 1 + len(PUNCTUATION)

_MARKS = {mark: SYMBOL + 1 + index for index, marks in enumerate(PUNCTUATION.values()) for mark in marks}
_LATIN = re.compile("[a-z\xdf-\u024f\u1e00-\u1eff]")
_KANA = re.compile("[\u3041-\u30ff]")
_END = "\0"


class Column:
    """A whole number for each token of a vocabulary, worked out when the token is first met."""

    def __init__(self, words: Sequence[str], value: Callable[[str], int]) -> None:
        self._words, self._value = words, value
        self._values, self._filled = np.empty(1024, np.int64), 0

    def __getitem__(self, ids: Array) -> Array:
        size = len(self._words)
        if size > self._filled:
            if size > len(self._values):
                self._values = np.resize(self._values, 2 * size)
            self._values[self._filled : size] = list(map(self._value, self._words[self._filled :]))
            self._filled = size
        return self._values.take(ids)


class Vocabulary(dict[str, bytes]):
    """The tokens met so far. It maps each stretch of text between spaces to its tokens' packed numbers."""

    def __init__(self) -> None:
        self.words = [_END]
        self._packed = {_END: bytes(8)}
        self[_END] = self._packed[_END]
        self.kinds = Column(self.words, _kind)
        self.known = Column(self.words, lambda word: lookup(word) is not None)

    def encode(self, songs: Sequence[Sequence[str]]) -> tuple[Array, Array]:
        """The numbers of the tokens in each song's lines, with a 0 after each line, and the song of each token."""
        texts = [segmented(f" {_END} ".join([*lines, ""])).encode(errors="replace") for lines in songs]
        # From buffers, since `pa.array` would have every worker import pandas.
        offsets = pa.py_buffer(np.cumsum([0, *map(len, texts)], dtype=np.int32))
        split = pc.ascii_split_whitespace(
            pa.StringArray.from_buffers(len(texts), offsets, pa.py_buffer(b"".join(texts)))
        )
        chunks = split.values.dictionary_encode()
        packed = list(map(self.__getitem__, chunks.dictionary.to_pylist()))
        # Most chunks are one token, but `love,` is two: spread each chunk's tokens out in its place.
        sizes, which = (
            np.fromiter(map(len, packed), np.intp, len(packed)) // 8,
            np.from_dlpack(chunks.indices).astype(np.intp),
        )
        own_sizes = sizes.take(which)
        ends = np.concatenate([[0], own_sizes.cumsum()])
        places = np.repeat(sizes.cumsum().take(which) - ends[1:], own_sizes) + np.arange(ends[-1])
        owners = np.repeat(np.arange(len(songs)), np.diff(ends.take(np.from_dlpack(split.offsets).astype(np.intp))))
        return np.frombuffer(b"".join(packed), "<i8").take(places), owners

    def __missing__(self, chunk: str) -> bytes:
        packed = self[chunk] = b"".join(map(self._number, words_of(chunk)))
        return packed

    def _number(self, token: str) -> bytes:
        if token not in self._packed:
            self._packed[token] = len(self.words).to_bytes(8, "little")
            self.words.append(token)
        return self._packed[token]


def words_of(text: str) -> list[str]:
    """The tokens of some segmented text, with `lovin` respelt as `loving`."""
    return [english().with_g(token) if token.endswith("in") else token for token in tokens(text)]


def _kind(token: str) -> int:
    if token == _END:
        return BREAK
    if not token[0].isalnum():
        return _MARKS.get(token[0], SYMBOL)
    if _LATIN.search(token):
        return LATIN
    if has_han(token):
        return CHINESE
    return KANA if _KANA.match(token) else NUMBER if token.isdigit() else OTHER_SCRIPT
