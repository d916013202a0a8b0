"""Files by path or URI, through `pyarrow.fs`."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

from offbeat.errors import InputError

Location: TypeAlias = str | os.PathLike[str]


def absolute(location: Location) -> str:
    """A form of `location` that means the same in any working directory, with forward slashes on Windows too."""
    text = os.fspath(location)
    return text if "://" in text else Path(text).expanduser().resolve().as_posix()


def shown(location: Location) -> str:
    """For messages: without a password that a URI may hold."""
    return re.sub(r"(://[^/:@]*):[^@?]*@", r"\1:***@", os.fspath(location))


def without_query(location: Location) -> str:
    """A URI's query may hold a token, and is no part of the name. In a path, a question mark is."""
    text = os.fspath(location)
    return text.partition("?")[0] if "://" in text else text


def has_suffix(location: Location, suffixes: str | tuple[str, ...]) -> bool:
    """`suffixes` are in lower case."""
    return without_query(location).lower().endswith(suffixes)


def public_name(location: Location) -> str:
    """For what is stored or shared: without a URI's password or query."""
    return without_query(shown(location))


def join(folder: Location, *names: str) -> str:
    """A URI's query, which may name an S3 endpoint, stays at the end."""
    if "://" not in (base := absolute(folder)):
        return "/".join([base.rstrip("/"), *names])
    base, mark, query = base.partition("?")
    return "/".join([base.rstrip("/"), *(quote(name, "/=") for name in names)]) + mark + query


def resolve(location: Location) -> tuple[fs.FileSystem, str]:
    """The file system that holds `location`, and the path within it."""
    text = absolute(location)
    with _explained("reach", location):
        return fs.FileSystem.from_uri(text) if "://" in text else (fs.LocalFileSystem(), text)


def exists(location: Location) -> bool:
    return _info(location).type != fs.FileType.NotFound


def is_folder(location: Location) -> bool:
    return _info(location).type == fs.FileType.Directory


def size(location: Location) -> int:
    """In bytes; 0 for what is not a plain file."""
    return _info(location).size or 0


def list_files(folder: Location, recursive: bool = True) -> dict[str, fs.FileInfo]:
    """The files below `folder` by relative path, sorted. Names that start with `.` or `_` are passed over."""
    system, path = resolve(folder)
    with _explained("list", folder):
        found = system.get_file_info(fs.FileSelector(path, recursive=recursive, allow_not_found=True))
    files = {info.path.removeprefix(path).lstrip("/"): info for info in found if info.is_file}
    return {name: files[name] for name in sorted(files) if not any(part[0] in "._" for part in name.split("/"))}


def claim(folder: Location, kind: str, identity: str) -> None:
    """Take an empty folder for one resumable piece of work, or confirm that it holds this very one."""
    marker, digest = join(folder, "_identity"), hashlib.sha256(identity.encode()).hexdigest().encode()
    if (read_bytes(marker) != digest) if exists(marker) else list_files(folder):
        raise InputError(f"{shown(folder)} holds other files, or another {kind}. Choose a new folder.")
    write_bytes(marker, digest)


def delete(location: Location) -> None:
    system, path = resolve(location)
    with _explained("delete", location):
        system.delete_file(path)


def delete_folder(location: Location) -> None:
    """With all that it holds. Nothing happens if it is absent."""
    if exists(location):
        system, path = resolve(location)
        with _explained("delete", location):
            system.delete_dir(path)


@contextmanager
def reading(location: Location) -> Iterator[pa.NativeFile]:
    """Open a file for random access."""
    system, path = resolve(location)
    with _explained("read", location):
        file = system.open_input_file(path)
    with file:
        yield file


def read_bytes(location: Location) -> bytes:
    if "://" not in os.fspath(location):  # Arrow cannot read a pipe
        with _explained("read", location):
            return Path(location).expanduser().read_bytes()
    system, path = resolve(location)
    with _explained("read", location), system.open_input_stream(path, compression=None) as file:
        return file.read()


def write_bytes(location: Location, data: bytes) -> None:
    with writing(location) as file:
        file.write(data)


@contextmanager
def writing(location: Location) -> Iterator[pa.NativeFile]:
    """Open a file that appears whole or not at all, creating its folder."""
    system, path = resolve(location)
    folder = path.rpartition("/")[0]
    draft = f"{folder}/.{uuid.uuid4().hex}.part"
    with _explained("write", location):
        system.create_dir(folder if folder and not folder.endswith(":") else f"{folder}/")  # a root needs its slash
        try:
            with system.open_output_stream(draft, compression=None) as file:
                yield file
            try:
                system.move(draft, path)  # on an object store this is a copy, which also appears whole
            except NotImplementedError:  # Azure, without a hierarchical namespace
                system.copy_file(draft, path)
        finally:
            if system.get_file_info(draft).is_file:
                system.delete_file(draft)


def _info(location: Location) -> fs.FileInfo:
    system, path = resolve(location)
    with _explained("read", location):
        return system.get_file_info(path)


@contextmanager
def _explained(verb: str, location: Location) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        text, number = os.fspath(location), getattr(error, "errno", None)
        cause = os.strerror(number) if number else str(error).replace(text, shown(text)).rstrip(".")
        advice = "Check the path and its permissions."
        if "NETWORK_CONNECTION" in cause and "endpoint_override=" in text and "scheme=" not in text:
            advice = "If the server speaks plain HTTP, add &scheme=http."
        raise InputError(f"Cannot {verb} {shown(text)}: {cause}. {advice}") from None
