"""An objective's checkpoint folder, kept in the driver's database for the next attempt."""

import io
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from actsearch.records import Context

_GLANCE_SECONDS = 0.5
_SMALL = 1_000_000  # bytes; a larger folder waits for the run's checkpoint interval


class Folder:
    def __init__(self, context: Context) -> None:
        self._context, self._lock, self._done = context, threading.Lock(), threading.Event()
        self._temporary: tempfile.TemporaryDirectory | None = None
        self._sent: dict = {}

    @property
    def path(self) -> Path:
        """Made on first use, which spares the many trials that keep nothing."""
        if self._temporary is None:
            self._temporary = tempfile.TemporaryDirectory(prefix="actsearch-checkpoint-")
            if saved := self._context.load_checkpoint():
                zipfile.ZipFile(io.BytesIO(saved)).extractall(self._temporary.name)
            self._sent = self._listing()
            threading.Thread(target=self._watch, daemon=True).start()
        return Path(self._temporary.name)

    def save(self) -> None:
        """Now, and from here on only when asked."""
        self._done.set()
        self._send(self._listing())

    def close(self) -> None:
        self._done.set()
        with self._lock:
            if self._temporary:
                self._temporary.cleanup()

    def _listing(self) -> dict:
        files = (path for path in self.path.rglob("*") if path.is_file())
        return {path: ((stat := path.stat()).st_size, stat.st_mtime_ns) for path in files}

    def _watch(self) -> None:
        """Only a folder that has come to rest is sent, so no file is half written."""
        before: dict = {}
        while not self._done.wait(_GLANCE_SECONDS):
            with suppress(FileNotFoundError):
                now = self._listing()
                small = sum(size for size, _ in now.values()) <= _SMALL
                if now == before != self._sent and (small or self._context.checkpoint_due()):
                    self._send(now)
                before = now

    def _send(self, listing: dict) -> None:
        with self._lock:
            with zipfile.ZipFile(buffer := io.BytesIO(), "w", strict_timestamps=False) as archive:
                for path in listing:
                    archive.write(path, path.relative_to(self.path))
            if listing and listing == self._listing():
                self._context.save_checkpoint(buffer.getvalue())
                self._sent = listing

    @contextmanager
    def kept(self) -> Iterator["Folder"]:
        try:
            yield self
        except (MemoryError, RuntimeError):  # the trial may get another attempt
            if self._temporary and not self._done.is_set():
                self.save()
            raise
        finally:
            self.close()
