"""Which columns a learner may read. A rating, an id or a fold number never gets in by accident."""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

import pyarrow as pa

from muemo_cli.errors import MuemoError, listing, suggestion
from muemo_cli.evaluate.grouping import LISTENERS, WORKS
from muemo_cli.evaluate.targets import SHARE
from muemo_cli.kinds import KINDS, PREFIXES
from muemo_cli.messages import log
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, is_numeric, looks_numeric, plain
from muemo_cli.tables.ids import ID_HEADERS
from muemo_cli.tables.metadata import metadata

_NOT_FEATURES = frozenset(
    (*KEYS, *BOOKKEEPING, *ID_HEADERS, *WORKS, *LISTENERS, "source", "index", "row", "column_1", "unnamed:_0")
)
_SUSPECT = re.compile(
    r"(^|_)(valence|arousal|dominance|tension|anger|angry|fear|happy|happiness|sad|sadness|tender|tenderness|liking"
    r"|rating|score|quadrant|class|label|target|fold|split|group|id)s?(_|$)|^energy(_(mean|sd|std|n))?$"
)
_STATISTIC = re.compile(r"(_(d?mean2?|d?var2?|sd|std|median|min|max|slope|skew|kurtosis|[a-z]?\d+))+$|(?<=\D)\d+$")


def choose_features(
    table: pa.Table,
    globs: Sequence[str],
    *,
    targets: Collection[str] = (),
    reserved: Collection[str] = (),
    known: Iterable[str] = (),
) -> list[str]:
    """The columns that match `globs`, or else all that are known as features: by their prefix, or by being in `known`.

    A pattern takes only the known features that it matches, if there are any. Otherwise it takes the numeric columns
    that it matches, less those that look like labels, ids or folds; those have to be named in full. The `targets`, and
    the `reserved` columns that make the folds, are never taken.
    """
    labels, barred = set(metadata(table).get("labels", [])), {*targets, *reserved}
    numeric = [field.name for field in table.schema if is_numeric(field.type) and field.name not in KEYS + BOOKKEEPING]
    prefixed = [n for n in table.column_names if n.startswith(PREFIXES) and n not in labels and _measured(table, n)]
    sure = {*prefixed, *known} - barred
    every = list(dict.fromkeys([*(name for name in table.column_names if name in sure), *numeric, *known]))
    chosen, passed = set() if globs else sure, set[str]()
    for glob in globs:
        matched = [glob] if glob in every else [name for name in every if fnmatchcase(name, glob)]
        if not matched:
            raise MuemoError(f"--features '{glob}' matches no numeric column. {suggestion(glob, every)}")
        allowed = [name for name in matched if name not in barred]
        plausible = [name for name in allowed if name == glob or not _suspect(name, targets)]
        chosen.update(
            [name for name in allowed if name in sure]
            or [name for name in plausible if name not in labels]
            or plausible
        )
        passed.update(matched)
    if left := [name for name in every if name in passed - chosen - barred]:
        log.warning(
            "not using %s as features, as they may be labels or ids; name them in full to do so", listing(left, 6)
        )
    if not chosen:
        raise MuemoError(
            "--features matches only targets, labels and ids"
            if globs
            else "the table has no audio_, midi_, physio_ or lyrics_ columns; choose some with --features"
        )
    return [name for name in every if name in chosen]


def families(names: Sequence[str]) -> dict[str, str]:
    """Each feature's family: the registry's, or else its name without prefix and closing statistics or numbers."""
    kinds = [kind for kind in KINDS if any(name.startswith(f"{kind}_") for name in names)]
    listed = {feature.name: feature.family for kind in kinds for feature in KINDS[kind].features()}
    bare = {name: name.partition("_")[2] if name.startswith(PREFIXES) else name for name in names}
    return {name: plain(listed.get(name) or _STATISTIC.sub("", bare[name]) or "other") for name in names}


def _measured(table: pa.Table, name: str) -> bool:
    """False of a prefixed column that is an id or words, such as `audio_file`; true of numbers with a stray word."""
    if plain(name) in _NOT_FEATURES or name.partition("_")[2] == "id" or pa.types.is_nested(table[name].type):
        return False
    cells = [] if is_numeric(table[name].type) else table[name].drop_null().slice(0, 100).to_pylist()
    return 2 * sum(looks_numeric(str(cell).replace(",", ".")) for cell in cells) >= len(cells)


def _suspect(name: str, targets: Collection[str]) -> bool:
    spelt = plain(name)
    related = any(f"_{plain(target)}_" in f"_{spelt}_" for target in targets)
    return spelt in _NOT_FEATURES or spelt.startswith(SHARE) or related or _SUSPECT.search(spelt) is not None


def could_be_features(table: pa.Table, known: Iterable[str]) -> list[str]:
    """The known features; in a table that has none, every numeric column that does not look like a label or an id."""
    labels, known = set(metadata(table).get("labels", [])), set(known)
    names = [name for name in table.column_names if name not in labels]
    sure = [name for name in names if name in known or (name.startswith(PREFIXES) and _measured(table, name))]
    return sure or [name for name in names if is_numeric(table[name].type) and not _suspect(name, ())]
