from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Inputs
from muemo_cli.features.physio.options import PhysioOptions, PhysioStudy
from muemo_cli.tables.options import Labelling


def command(
    paths: Inputs = None, *, physio: PhysioOptions, study: PhysioStudy, labelling: Labelling, batch: Batch
) -> None:
    """Measure heart, breath, skin and face in physiological recordings.

    \b
      muemo extract-physio recordings/ --trigger Trigger --playlist playlist.csv --baseline 20 -o physio.parquet
      muemo extract-physio p01.csv --rate 100 --channel ppg=2 --window 30 --plot p01.png
      muemo extract-physio faces/ --markers '*' --duration 6 --baseline 2 --event-locked | muemo plot -o courses.png
      muemo extract-physio 'data/{participant}/{signal}/{trial}_{id}.csv' --rate ppg=64,eda=4
    """
    from muemo_cli.api.extract_physio import extract_physio

    table = extract_physio(paths or [], physio=physio, study=study, labelling=labelling, batch=batch)
    batch.finish(table, piped="parquet")
