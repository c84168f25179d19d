"""Downloads a file once, however many processes ask for it."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from cuorl_lightning.errors import UserError
from cuorl_lightning.system.storage import cache_entry


def download(urls: Sequence[str], path: Path, verify: Callable[[Path], object], advice: str) -> Path:
    """Fills `path`, unless it exists, from the first URL that has it. `verify` raises OSError on a bad file."""
    try:
        with cache_entry(path) as draft:
            if draft is not None:
                _fetch_first(urls, draft)
                verify(draft)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(
            f"Could not download {urls[0]}: {error}. Try again, put the file at {path}, or {advice}."
        ) from error
    return path


def _fetch_first(urls: Sequence[str], path: Path) -> None:
    for url in urls[:-1]:
        with suppress(urllib.error.HTTPError):
            return _fetch(url, path)
    return _fetch(urls[-1], path)


def _fetch(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=60) as response, path.open("wb") as file:
        size = int(response.headers.get("Content-Length", 0))
        with tqdm(desc=path.name, total=size or None, unit="B", unit_scale=True, disable=None) as progress:
            while block := response.read(1 << 20):
                progress.update(file.write(block))
        if file.tell() < size:
            raise OSError(f"the connection closed after {file.tell():,} of {size:,} bytes")
