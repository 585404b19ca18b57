"""Writes the bundled model and its rule into the package: `python -m training DATA_FOLDER`."""

import sys
from pathlib import Path

from muemo_cli.film.bundled import MODEL_PATH
from muemo_cli.film.emotions import EMOTIONS, RATINGS, RULE_PATH
from muemo_cli.learn.model_file import save_model
from training.bundled import build
from training.held_out import word_aucs

LEAST_AUC = 0.70


def main(data: Path) -> None:
    """Only the mood words that are told well out of fold are kept."""
    built = build(data, words=[word for word, auc in word_aucs(data).items() if auc >= LEAST_AUC])
    save_model(built.model, MODEL_PATH)
    rows = [[name, *(f"{weight:.3f}" for weight in row)] for name, row in zip(EMOTIONS, built.rule.T, strict=True)]
    RULE_PATH.write_text("".join("\t".join(row) + "\n" for row in [["emotion", "constant", *RATINGS], *rows]))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
