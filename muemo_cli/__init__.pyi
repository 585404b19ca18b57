# Written by `make docs`. Change the source, not this file.
# ruff: noqa
# fmt: off
from collections.abc import Mapping
from collections.abc import Sequence
from muemo_cli.api.crossval import crossval
from muemo_cli.api.explain import explain
from muemo_cli.api.merge import merge
from muemo_cli.api.plot import plot
from muemo_cli.api.ratings import ratings
from muemo_cli.api.reduce import reduce
from muemo_cli.api.select import select
from muemo_cli.api.show import list_features
from muemo_cli.api.show import show
from muemo_cli.api.train import train
from muemo_cli.batch.inputs import Media
from muemo_cli.batch.inputs import Paths
from muemo_cli.errors import MuemoError
from muemo_cli.errors import UsageError
from muemo_cli.features.audio.options import Streams
from muemo_cli.features.physio.settings import Pairs
from muemo_cli.learn.estimators import KernelClassifier
from muemo_cli.learn.estimators import KernelRegressor
from muemo_cli.learn.model import Model
from muemo_cli.learn.model_file import load_model
from muemo_cli.learn.model_file import save_model
from muemo_cli.learn.transformer import FeatureExtractor
from muemo_cli.tables.columns import Names
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.read import read_table
from muemo_cli.tables.write import write_table
from os import PathLike as PathLike_
from pathlib import Path
import pyarrow as pa

__version__: str
COMMANDS: tuple[str, ...]
__all__ = [
    "classify_film",
    "predict",
    "extract",
    "extract_audio",
    "extract_midi",
    "extract_physio",
    "extract_lyrics",
    "ratings",
    "merge",
    "select",
    "reduce",
    "train",
    "crossval",
    "explain",
    "show",
    "plot",
    "list_features",
    "read_table",
    "write_table",
    "load_model",
    "save_model",
    "Model",
    "FeatureExtractor",
    "KernelRegressor",
    "KernelClassifier",
    "MuemoError",
    "UsageError",
]

def classify_film(
    inputs: Paths | pa.Table,
    *,
    model: Model | PathLike | None = None,
    timeline: bool = False,
    start: float | str | None = None,
    duration: float | str | None = None,
    stream: int | None = None,
    keep_centre: bool = False,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
    fps: float | str | None = None,
    timecode: str | None = None,
    find: Names | None = None,
    like: PathLike | None = None,
    top: int | None = None,
    export: PathLike | Sequence[PathLike] | None = None,
    cue_sheet: PathLike | None = None,
    report: PathLike | None = None,
    plot: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: str | Path | None = None,
    files_from: str | Path | Sequence[str | Path] | None = None,
    root: str | Path | None = None,
    id: str = 'name',
    shard: str | None = None,
    output: str | Path | None = None,
    resume: bool = False,
    retry_failed: bool = False,
    timeout: float | None = None,
) -> pa.Table:
    """Shares of the nine film emotions, and the top three with their colours. What is not music gets none."""

def predict(
    inputs: Paths | pa.Table,
    *,
    model: Model | str | Path | None = None,
    id_column: str | None = None,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: str | Path | None = None,
    files_from: str | Path | Sequence[str | Path] | None = None,
    root: str | Path | None = None,
    id: str = 'name',
    shard: str | None = None,
    output: str | Path | None = None,
    resume: bool = False,
    retry_failed: bool = False,
    timeout: float | None = None,
) -> pa.Table:
    """Predictions for media files, or for a table of features, from `model` or else the bundled model."""

def extract(
    paths: Media,
    *,
    stream: Streams = None,
    sets: str | Sequence[str] = 'emotion',
    beats_per_bar: int | None = None,
    soundfont: str | Path | None = None,
    id_column: str | None = None,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    bars: bool = False,
    summarise: bool = False,
    labels: TableLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: str | Path | None = None,
    files_from: str | Path | Sequence[str | Path] | None = None,
    root: str | Path | None = None,
    id: str = 'name',
    shard: str | None = None,
    output: str | Path | None = None,
    resume: bool = False,
    retry_failed: bool = False,
    timeout: float | None = None,
) -> pa.Table:
    """Features of recordings, MIDI files, lyrics and physiology, side by side by id."""

def extract_audio(
    paths: Media,
    *,
    stream: Streams = None,
    sets: str | Sequence[str] = 'emotion',
    beats_per_bar: int | None = None,
    soundfont: str | Path | None = None,
    frames: bool = False,
    id_column: str | None = None,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    bars: bool = False,
    summarise: bool = False,
    labels: TableLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: str | Path | None = None,
    files_from: str | Path | Sequence[str | Path] | None = None,
    root: str | Path | None = None,
    id: str = 'name',
    shard: str | None = None,
    output: str | Path | None = None,
    resume: bool = False,
    retry_failed: bool = False,
    timeout: float | None = None,
) -> pa.Table:
    """`audio_*` features of audio, video and MIDI files: a row per file, window, segment, bar or analysis frame."""

def extract_midi(
    paths: Media,
    *,
    id_column: str | None = None,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    bars: bool = False,
    summarise: bool = False,
    labels: TableLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: str | Path | None = None,
    files_from: str | Path | Sequence[str | Path] | None = None,
    root: str | Path | None = None,
    id: str = 'name',
    shard: str | None = None,
    output: str | Path | None = None,
    resume: bool = False,
    retry_failed: bool = False,
    timeout: float | None = None,
) -> pa.Table:
    """`midi_*` features of MIDI files: a row per file, window, segment or bar. `summarise` averages a file's rows."""

def extract_physio(
    paths: Paths,
    *,
    pattern: str | None = None,
    channels: Pairs | None = None,
    rate: float | Pairs | None = None,
    filters: Pairs | None = None,
    mains: float | str | None = None,
    segments: TableLike | None = None,
    markers: str | None = None,
    trigger: int | Names | None = None,
    edge: str | None = None,
    playlist: TableLike | None = None,
    delay: float = 0.0,
    duration: float | None = None,
    window: float | None = None,
    hop: float | None = None,
    bars: Paths | None = None,
    baseline: float | str | None = None,
    average_participants: bool = False,
    plot: PathLike | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: str | Path | None = None,
    files_from: str | Path | Sequence[str | Path] | None = None,
    root: str | Path | None = None,
    id: str = 'name',
    shard: str | None = None,
    output: str | Path | None = None,
    resume: bool = False,
    retry_failed: bool = False,
    timeout: float | None = None,
) -> pa.Table:
    """`physio_*` features of physiological recordings: a row per recording, excerpt, window or bar."""

def extract_lyrics(
    paths: Paths | TableLike,
    *,
    text_column: str | None = None,
    show_text: bool = False,
    top_words: bool = False,
    by: str | None = None,
    top: int = 30,
    dictionaries: str | PathLike_[str] | Sequence[str | PathLike_[str] | Mapping[str, str]] | None = None,
    builtin: bool = True,
    language: str = 'auto',
    trust_remote_code: bool = False,
    encoder: str | Path | Sequence[str | Path] | None = None,
    layer: str | int | Sequence[int] | None = None,
    id_column: str | None = None,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    labels: TableLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: str | Path | None = None,
    files_from: str | Path | Sequence[str | Path] | None = None,
    root: str | Path | None = None,
    id: str = 'name',
    shard: str | None = None,
    output: str | Path | None = None,
    resume: bool = False,
    retry_failed: bool = False,
    timeout: float | None = None,
) -> pa.Table:
    """`lyrics_*` features of lyrics and subtitles, or of a table's `text_column`: a row per song, window or segment."""
