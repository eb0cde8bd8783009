"""Past a limit, the refusal comes within a cap on memory and processor time."""

import subprocess
import sys
import zipfile
from pathlib import Path

CAP = (
    "import resource as r, psutil; me = psutil.Process(); from actsearch.cli import main, studying;"
)
CAP += "r.setrlimit(r.RLIMIT_AS, [me.memory_info().vms + 2**30] * 2);"
CAP += "r.setrlimit(r.RLIMIT_CPU, [int(sum(me.cpu_times()[:2])) + 20] * 2);"

FILES = {
    "long.txt": ("x+" * 300_000 + "x", "longer than 500,000"),
    "brackets.txt": ("(" * 100_000 + "x" + ")" * 100_000, "nested too deeply"),
    "signs.txt": ("-" * 400_000 + "x", "nested too deeply"),
    "deep.txt": ("x+" * 100_000 + "x", "200 operations deep"),
    "doubling.txt": ("gelu(" * 30 + "x" + ")" * 30, "100,000 terms"),
    "wide.txt": ("+".join(f"beta{i}" for i in range(99)), "64 parameters"),
    "large.toml": ("#" * 2_000_000, "larger than 1,000,000"),
    "nested.toml": ("steps = " + "[" * 400_000, "nested too deeply"),
}


def test_limits():
    cases = [(["space", "--units=1000000"], "1 to 12 units")]
    for name, (content, message) in FILES.items():
        Path(name).write_text(content)
        option = "--recipe" if name.endswith("toml") else "--file"
        cases.append((["reevaluate", "relu", option, name], message))
    cases.append((["reevaluate", "--file=/dev/zero"], "larger than 50,000,000"))
    with zipfile.ZipFile("bomb.npz", "w") as archive:
        archive.writestr("images.npy", b"")
        archive.infolist()[0].file_size = 10**12
    cases.append((["train", "relu", "--data=bomb.npz"], "the limit is 8"))
    code = f"{CAP} [main(args) for args in {[args for args, _ in cases]}]"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for line, (_, message) in zip(done.stderr.splitlines(), cases, strict=True):
        assert message in line
