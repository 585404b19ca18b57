from itertools import count
from pathlib import Path
from typing import Any

from muemo_cli.batch.options import Cluster
from muemo_cli.cli.cnn import Cnn, Moods
from muemo_cli.cli.modelling import Param, Scale, Task
from muemo_cli.cli.options import STDIN, Features, Group, Learner, Seed, Table, Target
from muemo_cli.cli.output import FileOutput
from muemo_cli.messages import log
from muemo_cli.tables.options import Labelling


def command(
    table: Table = STDIN,
    *,
    target: Target = None,
    features: Features = None,
    task: Task = None,
    learner: Learner = "kernel",
    param: Param = None,
    scale: Scale = None,
    group: Group = None,
    seed: Seed = 0,
    labelling: Labelling,
    words: Moods,
    network: Cnn,
    cluster: Cluster,
    out: FileOutput,
) -> None:
    """Train a model on a table, and save it as a .muemo file.

    \b
      muemo extract clips/ --labels ratings.csv | muemo train -o film.muemo
      muemo train songs.parquet --learner svr --param C=0.3,1,3
    """
    from muemo_cli.api.train import train
    from muemo_cli.learn.model_file import save_model
    from muemo_cli.tables.files import check_output

    def destination() -> Path:
        names = (Path("model.muemo" if number == 1 else f"model-{number}.muemo") for number in count(1))
        return out.output or next(name for name in names if not name.exists())

    check_output(destination())
    shared: dict[str, Any] = vars(labelling) | vars(cluster) | {"learner": learner, "param": param, "scale": scale}
    shared |= vars(words) | {
        "cnn": network.recipe(
            learner, features=features, param=param, scale=scale, scheduler=cluster.scheduler or cluster.scheduler_file
        )
    }
    model = train(table, target=target, features=features, task=task, group=group, seed=seed, **shared)
    save_model(model, path := destination())
    log.info("wrote %s", path)
