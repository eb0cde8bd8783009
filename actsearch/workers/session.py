"""Start Ray so that it talks to this machine alone, or join a cluster.

By default Ray listens on every interface, finds its own address by aiming a socket at a public
one, and asks three cloud metadata services where it runs, even with usage statistics off.
"""

import logging
import os
import secrets
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from actsearch.errors import ActsearchError

USER_HOME = "ACTSEARCH_USER_HOME"  # so that a worker can find the user's files again
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working directory
}
_TOKEN = secrets.token_hex()  # Ray reads its token once in a process, however often it starts
_SILENT = {"logging_level": logging.CRITICAL, "log_to_driver": False}


@contextmanager
def ray_session(address: str | None, cpus: int = 0, cards: Sequence[str] = ()) -> Iterator[None]:
    """Without an `address`, a private Ray with these resources, gone when the block ends."""
    local = address is None or address.startswith(("127.0.0.1:", "localhost:"))
    with ExitStack() as stack:
        # Ray reads these when it is imported.
        stack.enter_context(patch.dict(os.environ, _ALWAYS | (_LOOPBACK_ONLY if local else {})))
        import ray
        from ray._private import ray_constants

        if ray.is_initialized() or (local and ray_constants.ENABLE_RAY_CLUSTER):
            raise ActsearchError(
                "Ray was imported or started before actsearch could confine it to this machine; "
                "remove that import, or use --workers 0"
            )
        # Ray would keep the command line, and so a database password, in the cluster's records.
        stack.enter_context(patch("ray._private.utils.get_entrypoint_name", lambda: "actsearch"))
        on_terminate = signal.getsignal(signal.SIGTERM)
        if address is None:
            _start(stack, cpus, cards)
        else:
            stack.callback(ray.shutdown)
            try:
                ray.init(address, **_SILENT)  # type: ignore[arg-type]
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise ActsearchError(f"cannot join Ray at {address}: {error}") from None
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler ends the process
        yield


def _start(stack: ExitStack, cpus: int, cards: Sequence[str]) -> None:
    import ray

    # Not under TMPDIR, which is often too long for the path of a socket.
    folder = tempfile.TemporaryDirectory(
        prefix="actsearch-", dir="/tmp", ignore_cleanup_errors=True
    )
    home = stack.enter_context(folder)
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # with it, Ray asks no cloud
    stack.callback(ray.shutdown)
    token = Path(home, "token")
    token.write_text(_TOKEN)
    if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & set(os.environ):
        os.environ["RAY_AUTH_TOKEN_PATH"] = str(token)
    # Workers must still import whatever the driver can.
    visible = {"CUDA_VISIBLE_DEVICES": ",".join(cards)} if cards else {}
    with patch.dict(
        os.environ,
        visible | {USER_HOME: str(Path.home())},
        HOME=home,
        PYTHONPATH=os.pathsep.join(sys.path),
    ):
        ray.init(
            "local",
            num_cpus=cpus,
            num_gpus=len(cards),
            resources={"TPU": 0},  # detecting a TPU queries a metadata service too
            include_dashboard=False,
            _temp_dir=home,
            **_SILENT,  # type: ignore[arg-type]
        )
