"""Commands on a large database: python -m benchmarks.stored"""

import hashlib
import random
import sqlite3
import sys
import tempfile
from contextlib import closing

from actsearch.report.text import table
from actsearch.space.grammar import UnitSpace
from actsearch.space.identity import VERSION
from benchmarks.commands import measured, run

SEARCH = ["search", "--recipe=demo", "--workers=0"]


def fill(path: str, trials: int) -> None:
    """A real search, and made-up results for random spellings that all reached the last stage."""
    run(*SEARCH, "--no-early-stop", "--trials=2", "--db", path)
    rng, space = random.Random(0), UnitSpace(1)
    drawn = (space.build(space.spelling(i)).text for i in rng.sample(range(space.size), 1000))
    parts = sorted({text for text in drawn if ";" not in text})
    with closing(sqlite3.connect(path)) as db, db:
        sample = "select recipe_id, metrics, curve, artifacts from trials where state = 'scored'"
        recipe, *results = db.execute(sample).fetchone()
        texts = {text for (text,) in db.execute("select text from formulas")}
        for i in range(1000, 1000 + trials):
            while (text := "max({}, {})".format(*rng.sample(parts, 2))) in texts:
                pass
            texts.add(text)
            digest = hashlib.sha256(text.encode()).hexdigest()[:32]
            for name, row in {
                "formulas": (i, text, digest, i, rng.random(), VERSION),
                "trials": (i, i, recipe, 0, 0, "scored", None, rng.random(), None, *results),
                "attempts": (i, i, 1, i, i + 1, "scored", None),
                "proposals": (i, 1, i, False, "trained", None, 1, None, True, 0),
                "answers": (i, "", i),
            }.items():
                db.execute(f"insert into {name} values ({','.join('?' * len(row))})", row)


if __name__ == "__main__":
    shown = [["trials", "top", "status", "report", "resume, and train one more"]]
    for size in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            fill(path := f"{folder}/t.db", size)
            commands = (
                ["top"],
                ["status"],
                ["report", f"-o={folder}/r.html"],
                [*SEARCH, f"--trials={size + 3}"],
            )
            shown.append([f"{size:,}", *(measured(*c, "--db", path) for c in commands)])
            print(*shown[-1], sep="; ", file=sys.stderr, flush=True)
    print(table(shown, right=range(5)))
