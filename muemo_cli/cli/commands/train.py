from itertools import count
from pathlib import Path

from muemo_cli.cli.options import STDIN, Features, Group, Labelling, Learner, Seed, Table, Target
from muemo_cli.cli.output import FileOutput
from muemo_cli.messages import log


def command(
    table: Table = STDIN,
    *,
    target: Target = None,
    features: Features = None,
    learner: Learner = "kernel",
    group: Group = None,
    seed: Seed = 0,
    labelling: Labelling,
    out: FileOutput,
) -> None:
    """Train a model on a table, and save it as a .muemo file.

    \b
      muemo extract clips/ --labels ratings.csv | muemo train -o film.muemo
    """
    from muemo_cli.api.train import train
    from muemo_cli.learn.model_file import save_model

    model = train(table, target=target, features=features, learner=learner, group=group, seed=seed, **vars(labelling))
    names = (Path("model.muemo" if number == 1 else f"model-{number}.muemo") for number in count(1))
    path = out.output or next(name for name in names if not name.exists())
    save_model(model, path)
    log.info("wrote %s", path)
