"""Real two-unit searches of equal wall time, and their finalists on fresh seeds.

python -m benchmarks.live benchmarks/tables/resnet8.toml --data DIR
"""

import argparse
import statistics
import tempfile

from actsearch.report.text import table
from benchmarks.commands import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--data", required=True)
    parser.add_argument("--time", default="60s")
    args = parser.parse_args()

    shown = [["strategy", "seed", "functions", "finalists' test accuracy", "mean", "first"]]
    for seed in range(3):
        for strategy in ("guided", "ppo", "random"):
            with tempfile.TemporaryDirectory() as folder:  # so that none learns from another
                shared = ["--recipe", args.recipe, "--data", args.data, "--db", f"{folder}/t.db"]
                search = ["--strategy", strategy, "--seed", seed, "--time", args.time]
                plain = ["--no-early-stop"] * (strategy != "guided")
                _, status = run("search", *search, *plain, *shared)
                _, rows = run("reevaluate", "--top=3", "--seeds=3", "--baseline=relu", *shared)
            medians = [100 * row["median"] for row in rows if row["finalist"]]
            figures = " ".join(f"{m:.1f}" for m in medians), f"{statistics.fmean(medians):.1f}"
            shown.append([strategy, str(seed), status["trained"], *figures, rows[0]["formula"]])
            print(*shown[-1], flush=True)
    print(f"\n{table(shown)}\nReLU: {100 * rows[-1]['median']:.1f}")


if __name__ == "__main__":
    main()
