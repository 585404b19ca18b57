from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Cuts, Inputs, Labelling, Sets


def command(paths: Inputs = None, *, sets: Sets = "emotion", cuts: Cuts, labelling: Labelling, batch: Batch) -> None:
    """Measure the sound of audio, video and MIDI files.

    \b
      muemo extract-audio clips/ --set emotion,mir39 --window 10 -o audio.parquet
    """
    from muemo_cli.api.extract_audio import extract_audio

    table = extract_audio(paths or [], sets=sets, **vars(cuts), **vars(labelling), **batch.options())
    batch.finish(table, piped="parquet")
