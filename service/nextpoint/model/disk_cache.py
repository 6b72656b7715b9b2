"""A private, bounded folder of bytes by key. Whatever is wrong with it only causes a miss."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

MOST_BYTES = 2**30


def load(key: str) -> bytes | None:
    with suppress(OSError):
        stored = (path := _folder() / key).read_bytes()
        if stored[:32] == _seal(key, content := stored[32:]):
            os.utime(path)
            return content
    return None


def store(key: str, content: bytes) -> None:
    with suppress(OSError):
        with tempfile.NamedTemporaryFile(dir=(folder := _folder()), delete=False) as file:
            file.write(_seal(key, content) + content)
        os.replace(file.name, folder / key)
        _trim(folder)


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _folder() -> Path:
    """Whoever can write compiled code here can run it in this process."""
    root = Path(os.environ.get("NEXTPOINT_CACHE") or platformdirs.user_cache_path("nextpoint"))
    (folder := root / "compiled").mkdir(parents=True, exist_ok=True, mode=0o700)
    if os.name == "posix" and (status := folder.stat()).st_uid != os.getuid():
        raise PermissionError(folder)
    if os.name == "posix" and status.st_mode & 0o077:
        folder.chmod(0o700)
    return folder


def _trim(folder: Path) -> None:
    """Those that have gone unused for longest are the first to go."""
    entries = []
    for path in folder.iterdir():
        # Another process may be trimming too.
        with suppress(FileNotFoundError):
            entries.append(((status := path.stat()).st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        if (total := total + size) > MOST_BYTES:
            path.unlink(missing_ok=True)
