"""Real two-unit searches of equal wall time, each on one core, and their finalists on fresh seeds.

python -m benchmarks.live benchmarks/tables/resnet8.toml --data DIR
"""

import argparse
import multiprocessing
import statistics
import tempfile
from functools import partial
from itertools import product

import actsearch
from actsearch.evaluation.hardware import allowed_cores


def contest(args: argparse.Namespace, case: tuple[int, str]) -> str:
    seed, strategy = case
    with tempfile.TemporaryDirectory() as folder:  # so that none learns from another
        shared = {"data": args.data, "db": f"{folder}/t.db", "workers": 0, "threads": 1}
        search = {"strategy": strategy, "seed": seed, "early_stop": strategy == "guided"}
        actsearch.run_search(recipe=args.recipe, time=args.time, **search, **shared)
        *finalists, relu = actsearch.reevaluate(top=2, seeds=3, baselines="relu", **shared)
    mean = statistics.fmean(row.median for row in finalists)
    return f"{strategy}, seed {seed}: {mean:.1%} (ReLU {relu.median:.1%}), {finalists[0].formula}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--data", required=True)
    parser.add_argument("--time", default="35s")
    cases = product(range(3), ("guided", "ppo", "random"))
    with multiprocessing.get_context("spawn").Pool(allowed_cores()) as processes:
        for line in processes.imap(partial(contest, parser.parse_args()), cases):
            print(line, flush=True)
