"""Downloads a file once, however many processes ask for it."""

import http.client
import urllib.request
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from cuorl_lightning.errors import UserError
from cuorl_lightning.system.storage import cache_entry


def download(url: str, path: Path, verify: Callable[[Path], object]) -> Path:
    """Fills `path` unless it exists. `verify` raises OSError on a bad file, which is then not kept."""
    try:
        with cache_entry(path) as draft:
            if draft is not None:
                _fetch(url, draft)
                verify(draft)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(f"Could not download {url}: {error}. Try again, or put the file at {path}.") from error
    return path


def _fetch(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=60) as response, path.open("wb") as file:
        size = int(response.headers.get("Content-Length", 0))
        with tqdm(desc=path.name, total=size or None, unit="B", unit_scale=True, disable=None) as progress:
            while block := response.read(1 << 20):
                progress.update(file.write(block))
        if file.tell() < size:
            raise OSError(f"the connection closed after {file.tell():,} of {size:,} bytes")
