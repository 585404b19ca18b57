"""Film emotions as coloured bars on a terminal."""

from typing import Any

import pyarrow as pa
from rich.console import Console
from rich.text import Text

from muemo_cli.film.emotions import EMOTIONS
from muemo_cli.messages import printable

_BAR = 40


def print_film(table: pa.Table, console: Console) -> bool:
    """Print each cue's emotions: all nine for one cue, the top three for several."""
    for row in table.to_pylist():
        times = f"  {row['start']:g} to {row['end']:g} s" if row.get("start") is not None else ""
        console.print(Text(printable(f"{row['id']}{times}"), "bold"))
        if row["emotion_1"] is None:
            reason = row.get("error") or row.get("notes") or "unfamiliar: this does not sound like music"
            console.print(Text(f"  no emotion; {printable(reason)}"))
        else:
            _print_bars(row, console, 9 if table.num_rows == 1 else 3)
    return True


def _print_bars(row: dict[str, Any], console: Console, most: int) -> None:
    for name in sorted(EMOTIONS, key=lambda name: -row[f"share_{name}"])[:most]:
        share, colour = row[f"share_{name}"], EMOTIONS[name]
        # Black would vanish on a dark terminal, so its bar is drawn half height on grey.
        block, style = ("▄", f"{colour.rgb} on #555555") if colour.name == "black" else ("█", colour.rgb)
        console.print(
            Text.assemble(f"  {name:<11}{colour.name:<12}{share:4.0%} ", (block * round(share * _BAR), style))
        )
    console.print(Text(f"  valence {row['valence']:.1f}, energy {row['energy']:.1f} (1 to 7)", "dim"))
