"""Write the example into a folder, by default the one that holds this script."""

import csv
import shutil
from collections.abc import Iterable
from pathlib import Path

import click

from data.simulate import invoices, prompts, results
from data.simulate.folder import write_folder
from goldkit import label_sheet

METRICS = """\
[metrics.score]

[metrics.latency_ms]
lower_is_better = true
statistic = "p95"
unit = "ms"

[metrics.cost_usd]
lower_is_better = true
unit = "$"
"""


def write_example(out: Path) -> None:
    for folder in ("history", "prompts", "invoices"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    _write_table(out / "runs.csv", results.latest())
    for date in results.MONTHS:
        _write_table(out / "history" / f"{date}.csv", results.month(date))
    (out / "metrics.toml").write_bytes(METRICS.encode())
    _write_table(out / "ratings.csv", results.ratings())
    _write_table(out / "traffic.csv", results.traffic())
    (out / "prompts" / "system.md").write_bytes(prompts.SYSTEM_PROMPT.encode())
    (out / "prompts" / "few-shot.jsonl").write_bytes(prompts.few_shot().encode())
    (out / "invoices" / "cases.jsonl").write_bytes(invoices.cases().encode())
    _write_table(out / "invoices" / "outputs.csv", invoices.outputs())
    shutil.rmtree(out / "support", ignore_errors=True)
    write_folder(out / "support")
    _write_table(
        out / "newcomer.csv", results.cold_answers(label_sheet(out / "support", size=20, raters=["simulated-e"]))
    )


def _write_table(path: Path, rows: Iterable[results.Row]) -> None:
    rows = list(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


@click.command()
@click.argument("out", type=click.Path(file_okay=False, path_type=Path), default=Path(__file__).parent.parent)
def main(out: Path) -> None:
    """Write the simulated example into OUT, replacing the one that is there."""
    write_example(out)


if __name__ == "__main__":
    main()
