"""What a worker does with its sources. Whatever goes wrong with one becomes its row."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from muemo_cli.batch.fingerprint import library_versions, stamp
from muemo_cli.batch.journal import Packed, pack
from muemo_cli.errors import MuemoError
from muemo_cli.tables.rows import BatchExtractor, Extractor, Rows, Source, as_text

Group = tuple[int, Sequence[Source]]
"""A job's number, and sources of that job that are measured in one call."""


def attempt(extractors: Sequence[Extractor], group: Group) -> list[Packed] | None:
    """Each source's rows. None if several could not be measured together, and are to be tried one by one."""
    extractor, sources = extractors[group[0]], group[1]
    try:
        if len(sources) > 1 and isinstance(extractor, BatchExtractor):
            return [pack(rows) for _, rows in zip(sources, extractor.many(sources), strict=True)]
        return [pack(extractor(source)) for source in sources]
    except Exception as error:
        return None if len(sources) > 1 else [failure(error, sources[0])]


def failure(error: Exception, source: Source) -> Packed:
    """The row of a source that met with an error."""
    if isinstance(error, OSError) and error.strerror:
        other = error.filename and str(error.filename) != str(source.path)
        reason = f"{error.filename}: {error.strerror}" if other else error.strerror
    elif isinstance(error, MuemoError | OSError):
        reason = str(error)
    else:
        reason = f"unexpected {type(error).__name__}: {error}"
    return pack(Rows.failure(as_text(reason) or type(error).__name__))


class Afar(NamedTuple):
    """The answer of a worker on another machine."""

    results: list[Packed] | None
    host: str
    libraries: Mapping[str, str]
    unseen: list[Source]
    """Sources that it found no file for. They have either vanished, or are out of its reach."""

    def checked(self) -> list[Packed] | None:
        """The results, unless this machine could have given others."""
        worker, libraries = f"the Dask worker on {self.host}", library_versions(tuple(self.libraries))
        for name, version in self.libraries.items():
            if version != libraries[name]:
                raise MuemoError(f"{worker} has {name} {version}, but this has {libraries[name]}; install the same")
        for source in self.unseen:
            if stamp(source.path):
                raise MuemoError(
                    f"{worker} cannot see {source.path.absolute()}; the files must be at the same path on every worker"
                )
        return self.results


def attempt_afar(extractors: Sequence[Extractor], libraries: tuple[str, ...], group: Group) -> Afar:
    """Like `attempt`, with what the client needs in order to trust the results."""
    import socket

    results = attempt(extractors, group)
    failed = (source for source, packed in zip(group[1], results or (), strict=False) if packed.failed)
    unseen = [source for source in failed if not stamp(source.path)]
    return Afar(results, socket.gethostname(), library_versions(libraries), unseen)
