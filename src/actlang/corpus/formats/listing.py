"""Which files make up a log. Every file that is found is either read, or named as left out."""

from __future__ import annotations

import lzma
import os
import re
import stat
import sys
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import IO, TypeAlias

from actlang.corpus.formats import paths
from actlang.corpus.formats.opening import LogFile, Opening
from actlang.corpus.formats.recognise import (
    BINARY_STARTS,
    HEAD_BYTES,
    NotALog,
    is_minari,
    recognise,
)
from actlang.corpus.schema.sources import reading
from actlang.errors import InputError
from actlang.files import PathLike, as_path
from actlang.limits import MAX_UNPACKED_GROWTH, SMALL_UNPACKED_BYTES

FileSource: TypeAlias = "PathLike | IO[bytes] | IO[str]"
Seen: TypeAlias = dict[tuple[int, int], str]
"""The first name under which each file was met, by its device and inode."""
BLOCK_BYTES = 2**20
DOCUMENT = re.compile(
    r"(?i)(readme|licen[cs]e|notes?|changelog)(\.(txt|md|rst))?|namespace_metadata\.json"
)
COPY_ENDINGS = re.compile(rf"(?i)[^/]*\.zip/|({paths.COPY_ENDING})+$")
COPY_MARK = re.compile(r"(?i)( ?\(\d+\)|[ _-]+copy)(?=\.[^/]*$)")


def list_files(sources: list[FileSource], opening: Opening) -> list[LogFile]:
    """Return the files to read, each once and in order, with archives unpacked."""
    files: list[LogFile] = []
    seen: Seen = {}
    for source in sources:
        if source == paths.STANDARD_INPUT:
            files += _stream(sys.stdin.buffer, "standard input", opening)
        elif not isinstance(source, str | os.PathLike):
            files += _stream(source, str(getattr(source, "name", "stream")), opening)
        elif (found := paths.expand(source)) != [as_path(source)]:
            files += _among([(str(path), path) for path in found], seen, opening)
        elif len(sources) > 1 and DOCUMENT.fullmatch(found[0].name):
            opening.left_out[str(found[0])] = "a document"  # A shell's * brings it along.
        else:
            files += _file(str(found[0]), found[0], seen, opening)
    files = _without_copies(_without_stray_text(files, opening), opening)
    _refuse_rivals(files)
    return files


def _stream(stream: IO[bytes] | IO[str], name: str, opening: Opening) -> list[LogFile]:
    """Copy what can be read only once to a file. Text with no header is taken as plain text."""
    copy = opening.scratch_path()
    with reading(name), copy.open("wb") as out:
        while block := stream.read(BLOCK_BYTES):
            out.write(block if isinstance(block, bytes) else block.encode(opening.options.encoding))
    return _file(name, copy, {}, opening, usual_ending=".txt")


def _among(found: list[tuple[str, Path]], seen: Seen, opening: Opening) -> list[LogFile]:
    """Return the logs among the files of a folder, pattern or archive, given with their names."""
    # The metadata of a Minari data set stands for all the files in its folder.
    data_sets = [name for name, path in found if is_minari(path)]
    folders = tuple(name.removesuffix("metadata.json") for name in data_sets)
    files = []
    for name, path in found:
        if name.startswith(folders) and name not in data_sets:
            continue
        if path.name.startswith(paths.HIDDEN):
            opening.left_out[name] = "hidden"
        elif DOCUMENT.fullmatch(path.name):
            opening.left_out[name] = "a document"
        elif not os.path.isfile(path):  # noqa: PTH113
            opening.left_out[name] = "not a regular file"
        else:
            files += _file(name, path, seen, opening, is_named=False)
    return files


def _file(
    name: str,
    path: Path,
    seen: Seen,
    opening: Opening,
    *,
    is_named: bool = True,
    usual_ending: str = "",
) -> list[LogFile]:
    """Return a file with its format, or an archive's members, or nothing if it is left out."""
    with reading(name):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            with path.open("rb") as pipe:
                return _stream(pipe, name, opening)
        if (identity := (status.st_dev, status.st_ino)) in seen:
            if seen[identity] != name:
                opening.left_out[name] = f"the same file as {seen[identity]}"
            return []
        seen[identity] = name
        try:
            stored = path.absolute()
            path, is_gzip, head = _readable(stored, opening)
            size = (status if path is stored else path.stat()).st_size
            if len(head) < HEAD_BYTES and not head.strip():
                opening.left_out[name] = "empty"
                return []
            known_as = name if paths.ending(name) in paths.FORMATS else name + usual_ending
            format, is_guess = recognise(path, known_as, head, opening.options)
            if format == "zip":
                return _members(name, path, opening)
        except (zipfile.BadZipFile, lzma.LZMAError, NotImplementedError) as error:
            raise InputError(f"It cannot be unpacked: {error}.") from error
        except NotALog as error:
            if is_named:
                raise
            opening.left_out[name] = str(error)
            return []
    if format == "text" and is_named and opening.options.any_named() and not opening.options.format:
        format = "csv"  # Reading it as a table tells which of the named columns it lacks.
    first_line = head[: head.find(b"\n") + 1]
    return [LogFile(name, path, size, format, is_gzip, is_named, is_guess, first_line)]


def _readable(path: Path, opening: Opening) -> tuple[Path, bool, bytes]:
    """Return a path that the formats can read, whether it is gzip, and how its contents start."""
    with path.open("rb", buffering=0) as file:
        head = file.read(HEAD_BYTES)
    if (compression := paths.compression_of(head)) is None:
        return path, False, head
    with paths.open_bytes(path) as contents:
        head = contents.read(HEAD_BYTES)
        if paths.compression_of(head):
            raise InputError("It is compressed twice. Unpack it once.")
        # DuckDB reads Zstandard too, but does not notice when such a file is cut short.
        if compression == "gzip" and not head.startswith(BINARY_STARTS):
            return path, True, head
        copy = opening.scratch_path()
        with copy.open("wb") as out:
            out.write(head)
            while block := contents.read(BLOCK_BYTES):
                check_growth(path, out.tell())
                out.write(block)
    return copy, False, head


def check_growth(packed: Path, unpacked_bytes: int) -> None:
    """Refuse a file that would fill the disk or the memory as it is unpacked."""
    if unpacked_bytes > max(SMALL_UNPACKED_BYTES, MAX_UNPACKED_GROWTH * packed.stat().st_size):
        raise InputError(
            f"It unpacks to over {MAX_UNPACKED_GROWTH:,} times its size, the limit. "
            "If that is right, unpack it yourself."
        )


def _members(name: str, path: Path, opening: Opening) -> list[LogFile]:
    """Unpack a zip archive, and return the logs in it."""
    if any(parent.name.endswith(".unzipped") for parent in path.parents):
        raise NotALog("It is an archive inside an archive. Unpack it.")
    folder = opening.scratch_path().with_suffix(".unzipped")
    with zipfile.ZipFile(path) as archive:
        check_growth(path, sum(member.file_size for member in archive.infolist()))
        if len(set(archive.namelist())) < len(archive.namelist()):
            raise InputError("The archive has two files of one name. Unpack it.")
        archive.extractall(folder)  # It keeps every member inside the folder.
    members = [(f"{name}/{one.relative_to(folder)}", one) for one in paths.expand(folder)]
    return _among(members, {}, opening)


def _without_stray_text(files: list[LogFile], opening: Opening) -> list[LogFile]:
    """Any text reads as episodes, so text that lies beside logs of other kinds must be named."""
    if all(file.format == "text" or file.is_guess for file in files):
        return files
    stray = {file.name for file in files if file.format == "text" and not file.is_named}
    opening.left_out |= dict.fromkeys(sorted(stray), "plain text beside logs of another kind")
    return [file for file in files if file.name not in stray]


def _without_copies(files: list[LogFile], opening: Opening) -> list[LogFile]:
    """Leave out a file whose name marks it as a copy of another, if that holds all of it."""
    alike: defaultdict[str, list[LogFile]] = defaultdict(list)
    names = {file.name for file in files}
    for file in files:
        unpacked = COPY_ENDINGS.sub("", file.name)
        # Without a "run.csv", files such as "run (2).csv" are numbered runs, which may be alike.
        originals = COPY_MARK.sub("", unpacked), file.name.replace(".zip/", "/")
        present = [name for name in originals if name in names and name != file.name]
        alike[present[0] if present else unpacked].append(file)
    copies: dict[str, str] = {}
    for group in alike.values():
        kept, *others = sorted(group, key=lambda file: len(file.name))
        for other in others:
            with reading(other.name):
                if _starts_with(kept, other):
                    copies[other.name] = f"a copy of {kept.name}"
                elif _starts_with(other, kept):
                    copies[kept.name], kept = f"a copy of the start of {other.name}", other
    opening.left_out |= copies
    return [file for file in files if file.name not in copies]


def _starts_with(whole: LogFile, part: LogFile) -> bool:
    with paths.open_bytes(whole.path) as longer, paths.open_bytes(part.path) as shorter:
        blocks = iter(lambda: shorter.read(BLOCK_BYTES), b"")
        return all(longer.read(len(block)) == block for block in blocks)


def _refuse_rivals(files: list[LogFile]) -> None:
    """Refuse to read a folder that seems to hold one log in two formats."""
    if len({file.format for file in files}) == 1:
        return
    by_stem: dict[str, LogFile] = {}
    for file in files:
        if not file.is_named and not file.is_guess:
            first = by_stem.setdefault(paths.ENDING.sub("", file.name.lower()), file)
            if first.format != file.format:
                raise InputError(
                    f"{first.name} and {file.name} may be one log in two formats, which would be "
                    f"read twice. Name the files to read, as in '*.{paths.ending(first.name)}'."
                )
