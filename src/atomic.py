"""Writes a file all at once or not at all."""

import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Write ``data`` so that a full disk or Ctrl-C leaves any existing file whole.

    A symbolic link keeps pointing at the new content. An existing file keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    try:
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)  # a pipe or a device must not be replaced by a file
        else:
            _replace(target, data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".slimboost-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:  # unlike mkstemp, this follows the umask
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
