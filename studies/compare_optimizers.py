"""The five main optimizers on several tables, as Markdown.

python -m studies.compare_optimizers [TABLE_OR_FOLDER ...] [--max-rows N] [--out DIR]

Without tables it takes those that scikit-learn ships. With --out it writes the report and resumes.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import hpo
from hpo.comparing.entrants import DEFAULT_OPTIMIZERS
from hpo.data.dataset import Dataset
from hpo.data.reading.load import load_dataset
from hpo.reports.comparison.tables import format_results
from hpo.reports.tables import to_markdown
from hpo.results.comparison import Comparison

BUILT_IN_TABLES = ("iris", "wine", "breast_cancer", "digits")


def read(paths: Sequence[Path]) -> dict[str, Dataset]:
    if not paths:
        return {name: load_dataset(f"sklearn:{name}") for name in BUILT_IN_TABLES}
    files = [f for path in paths for f in (sorted(path.glob("*.csv")) if path.is_dir() else [path])]
    return {file.stem: load_dataset(file) for file in files}


def overview(comparison: Comparison) -> pd.DataFrame:
    """A row a table and a column an optimizer: held-out loss, in percent where it is an error."""
    rows = []
    for dataset, own in comparison.table.groupby("dataset", sort=False):
        metric = own["metric"].iloc[0]
        scale, unit, form = (100, "error, %", ".2f") if metric == "error" else (1, metric, ".4g")
        cells = {
            row.optimizer: f"{scale * row.test_mean:{form}} ± {scale * row.test_std:{form}}"
            for row in own.itertuples()
        }
        rows.append({"table": f"{dataset} ({unit})"} | cells)
    seconds = comparison.table.groupby("optimizer")["seconds"].sum()
    rows.append({"table": "mean rank"} | comparison.ranking.mean.map("{:.2f}".format).to_dict())
    rows.append({"table": "seconds, one run on each"} | seconds.map("{:.1f}".format).to_dict())
    return pd.DataFrame(rows)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path, nargs="*", help="files, or folders of CSV files")
    parser.add_argument("--optimizers", default=",".join(DEFAULT_OPTIMIZERS))
    parser.add_argument("--budget", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--max-rows", type=int)
    parser.add_argument("--jobs", type=int, default=-1, dest="n_jobs")
    parser.add_argument("--out", type=Path)
    options = vars(parser.parse_args(arguments))

    def progress(done: int, total: int) -> None:
        print(f"\r{done} of {total} runs", end="\n" * (done == total), file=sys.stderr)

    comparison = hpo.compare(read(options.pop("tables")), progress=progress, **options)
    print(to_markdown(overview(comparison)), to_markdown(format_results(comparison)), sep="\n")
    print(*comparison.summary.splitlines(), sep="\n\n")
    return int(comparison.status != "finished")


if __name__ == "__main__":
    sys.exit(main())
