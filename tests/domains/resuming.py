import sqlite3
import subprocess
import sys

from tests.fakes import rows, wait_for


def assert_continues_after_a_kill(cli, *options):
    """To the very loss curve and score of an unbroken training."""
    command = ["reevaluate", "swish", "--baseline=swish", "--seeds=1", "--workers=0", "--threads=1"]
    command += options
    saving = [*command, "--checkpoint-every=0.2", "--db=t.db"]

    def checkpoints():
        try:
            return rows("select count(*) from checkpoints")[0][0]
        except sqlite3.OperationalError:  # no tables yet
            return 0

    with subprocess.Popen([sys.executable, "-m", "actsearch", *saving]) as driver:
        try:
            wait_for(checkpoints)
        finally:
            driver.kill()
    assert checkpoints() == 1
    assert cli.json(*saving) == cli.json(*command, "--db=whole.db")
    assert rows("select curve from trials") == rows("select curve from trials", "whole.db")
    assert rows("select result from attempts") == [("interrupted",), ("scored",)]
