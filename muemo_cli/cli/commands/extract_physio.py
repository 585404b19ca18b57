from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Inputs
from muemo_cli.features.options import Cuts
from muemo_cli.tables.options import Labelling


@dataclass
class Signals:
    """Finding the signals, and filtering them."""

    pattern: Annotated[
        str | None,
        Option(metavar="TEXT", help="Paths below each folder, such as '{participant}/{signal}/{trial}_{id}.csv'."),
    ] = None
    channels: Annotated[
        list[str] | None,
        Option(
            "--channel",
            metavar="ROLE=CHANNEL",
            help="Give a channel, by name or number, a role: ppg, ecg, respiration, eda, zygomaticus, corrugator "
            "or time. ROLE=none leaves one out.",
        ),
    ] = None
    rate: Annotated[
        list[str] | None,
        Option(metavar="[SIGNAL=]HZ", help="The sampling rate of text with no time column: 100, or ppg=64,eda=4."),
    ] = None
    filters: Annotated[
        list[str] | None, Option("--filter", metavar="ROLE=LOW-HIGH", help="A pass band in Hz: ppg=0.5-4, emg=20-400.")
    ] = None
    mains: Annotated[
        str | None, Option(metavar="50|60|none", help="The hum to remove from EMG; both 50 and 60 Hz by default.")
    ] = None


@dataclass
class Epochs:
    """Finding the excerpts in a recording."""

    markers: Annotated[
        str | None,
        Option(metavar="GLOB", help="Start an epoch at each marker with this text: '*', or 'start {id}' to name it."),
    ] = None
    trigger: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]CHANNEL",
            help="Start an epoch at each event on this channel. Repeat it for a line per condition; "
            "6+7+8 reads lines as bits.",
        ),
    ] = None
    edge: Annotated[
        str | None, Option(metavar="rising|falling", help="The trigger's edge; by default, where it leaves its rest.")
    ] = None
    playlist: Annotated[
        Path | None,
        Option(metavar="FILE", help="Names the events: a table of id, and participant, trial, code or duration."),
    ] = None
    delay: Annotated[float, Option(metavar="SECONDS", help="Start each epoch this long after its event.")] = 0.0
    duration: Annotated[float | None, Option(metavar="SECONDS", help="The length of each event's epoch.")] = None
    bars: Annotated[
        Path | None, Option(metavar="FOLDER", help="Give a row for each bar of the stimuli's MIDI files.")
    ] = None
    baseline: Annotated[
        str | None,
        Option(metavar="SECONDS|NAME", help="Add _change columns against the seconds before, or a named epoch."),
    ] = None


def command(
    paths: Inputs = None,
    *,
    signals: Signals,
    epochs: Epochs,
    cuts: Cuts,
    average_participants: Annotated[
        bool, Option("--average-participants", help="Give one row for each excerpt.")
    ] = False,
    plot: Annotated[
        str | None, Option(metavar="FILE|FOLDER", help="Draw each recording with its beats, breaths and epochs.")
    ] = None,
    labelling: Labelling,
    batch: Batch,
) -> None:
    """Measure heart, breath, skin and face in .acq, EDF and text recordings.

    \b
      muemo extract-physio recordings/ --trigger Trigger --playlist playlist.csv --baseline 20 -o physio.parquet
      muemo extract-physio p01.csv --rate 100 --channel ppg=2 --window 30 --plot p01.png
      muemo extract-physio 'data/{participant}/{signal}/{trial}_{id}.csv' --rate ppg=64,eda=4
    """
    from muemo_cli.api.extract_physio import extract_physio

    options = vars(signals) | vars(epochs) | vars(cuts) | vars(labelling) | {"batch": batch}
    table = extract_physio(paths or [], average_participants=average_participants, plot=plot, **options)
    batch.finish(table, piped="parquet")
