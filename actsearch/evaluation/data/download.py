"""Download one file, with a progress bar and a checksum."""

import hashlib
import http.client
import tempfile
import urllib.request
from pathlib import Path

from rich.console import Console
from rich.progress import DownloadColumn, Progress, TransferSpeedColumn

from actsearch.errors import InputError

_ADVICE = "If you have a copy, give its place with --data"


def download(url: str, sha256: str, target: Path, max_bytes: int) -> None:
    """`target` appears only once it is whole and right."""
    target.parent.mkdir(parents=True, exist_ok=True)
    columns = *Progress.get_default_columns(), DownloadColumn(), TransferSpeedColumn()
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        partial = Path(folder, target.name)
        try:
            with (
                urllib.request.urlopen(url, timeout=60) as response,
                partial.open("wb") as file,
                Progress(*columns, console=Console(stderr=True)) as progress,
            ):
                if response.headers.get_content_type() == "text/html":
                    raise InputError(f"{url} gave a web page, not the archive. {_ADVICE}")
                task = progress.add_task(target.name, total=response.length)
                while file.tell() <= max_bytes and (chunk := response.read(2**18)):
                    file.write(chunk)
                    digest.update(chunk)
                    progress.advance(task, len(chunk))
        except (OSError, http.client.HTTPException) as error:
            raise InputError(f"could not download {url}: {error}. {_ADVICE}") from None
        if digest.hexdigest() != sha256:
            raise InputError(f"{url} gave a truncated or wrong file (checksum). {_ADVICE}")
        partial.replace(target)
