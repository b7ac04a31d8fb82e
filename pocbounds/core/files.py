"""Files to sheets: delimited text, Excel, Parquet and Stata."""

import csv
import io
import re
import zipfile
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from pocbounds.core.levels import level_key
from pocbounds.core.sheet import Sheet, frame_sheet, name_key, rows_sheet
from pocbounds.errors import InputError, TooLargeError, unknown

MAX_FILE_BYTES = 2**30
MAX_FILE_CELLS = 500_000_000
FOOTNOTE = re.compile(r"\s*([#*†‡©]|(data )?(sources?|(foot)?notes?)\s*[:.])", re.IGNORECASE)

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 100
_HEAD_CHARACTERS = 100_000


def read_bytes(path: Path, shown: str, limit: int) -> bytes:
    """A file's contents, unless there are more than `limit` bytes."""
    try:
        if not path.is_file():
            nearby = sorted(each.name for each in islice(path.parent.glob("*.*"), 1000))
            raise unknown("file", path.name, nearby, f"Cannot find {shown} in {path.parent}")
        if path.stat().st_size > limit:
            raise TooLargeError(f"{shown} is larger than the limit of {limit // 2**20:,} MB.")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {shown}: {error}.") from None


def decode(content: bytes, encoding: str, shown: str, advice: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{shown}, line {line}: the text is not {encoding}. {advice}") from None
    except (LookupError, ValueError):
        raise InputError(f"{shown}: unknown encoding '{encoding}'.") from None


def read_file(
    path: Path,
    shown: str,
    expected: Container[str],
    sheet: str | None,
    encoding: str | None,
    separator: str | None,
) -> Sheet:
    """The table in a file, whose ending gives its format."""
    content, ending = read_bytes(path, shown, MAX_FILE_BYTES), path.suffix.lower()
    if sheet is not None and ending not in _WORKBOOKS:
        raise InputError(f"{shown}: sheet applies only to a workbook.")
    if ending not in (*_WORKBOOKS, ".parquet", ".pq", ".dta"):
        advice = 'Save it as UTF-8, or set encoding, such as "cp1252" or "utf-16".'
        text = decode(content, encoding or "UTF-8", shown, advice)
        if "\0" in text:
            raise InputError(f"{shown} is not {encoding or 'UTF-8'} text. {advice}")
        return _delimited(text, shown, expected, separator)
    try:
        if ending in _WORKBOOKS:
            return _workbook(io.BytesIO(content), shown, expected, sheet)
        frame = (_stata if ending == ".dta" else _parquet)(io.BytesIO(content), shown)
    except InputError:
        raise
    except Exception as error:  # Each reader has its own errors for a damaged file.
        raise InputError(f"Cannot read {shown} as a {ending} file: {error!s:.300}") from None
    cells = frame_sheet(frame)
    cells.place = lambda row: f"row {row + 1}"
    return cells


def _check_cells(cells: int, shown: str) -> None:
    if cells > MAX_FILE_CELLS:
        raise TooLargeError(f"{shown} has {cells:,} cells; the limit is {MAX_FILE_CELLS:,}.")


def _parquet(content: io.BytesIO, shown: str) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(content)
    _check_cells(metadata.num_rows * metadata.num_columns, shown)
    return pd.read_parquet(content)


def _stata(content: io.BytesIO, shown: str) -> pd.DataFrame:
    frame = pd.read_stata(content)
    for name, column in frame.select_dtypes("category").items():
        # Surveys often code yes as 1 and no as 2, which must not make "no" the event.
        if {level_key(label) for label in column.cat.categories} <= {"no", "yes", False, True}:
            frame[name] = column.cat.as_unordered()
    return frame


def _filled(row: Sequence[Any]) -> int:
    return sum(bool(str(cell).strip()) for cell in row)


def _header(rows: Sequence[Sequence[Any]], expected: Container[str]) -> tuple[int, int]:
    """The position of the header among the first rows, and how many expected names it has."""
    best, position = (0, 0), 0
    for candidate, row in enumerate(rows[:_TITLE_ROWS]):
        found = len({key for cell in row if (key := name_key(str(cell))) in expected})
        if found >= 2:
            return candidate, found
        if (score := (found, min(_filled(row), 2))) > best:
            best, position = score, candidate
    return position, best[0]


def _below_header(
    rows: Sequence[Sequence[Any]], header: int, place: Any, shown: str, separator: str | None = None
) -> Sheet:
    if not any(map(_filled, rows)):
        raise InputError(f"{shown} is empty.")
    names = [str(cell).strip() for cell in rows[header]]
    body = rows[header + 1 :]
    _check_cells(len(body) * len(names), shown)
    width = max(position for position, name in enumerate(names) if name) + 1
    for position, row in enumerate(body if separator else ()):
        if len(row) > width and _filled(row[width:]) and not FOOTNOTE.match(row[0]):
            raise InputError(
                f"{shown}, {place(header + 1 + position)}: {len(row)} values, but the header, "
                f"{place(header)}, has {width} names. A value that holds '{separator}' needs quotes."
            )
    titled = any(map(_filled, rows[:header]))
    notes = (f"Skipped the text above the header, which is {place(header)}.",) if titled else ()
    return rows_sheet(
        names, body, place=lambda row: place(header + 1 + row), separator=separator, notes=notes
    )


def _workbook(content: io.BytesIO, shown: str, expected: Container[str], name: str | None) -> Sheet:
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise TooLargeError(f"{shown} unpacks to more than {MAX_FILE_BYTES // 2**20:,} MB.")
    with pd.ExcelFile(content) as book:

        def rows_of(sheet: str, count: int | None = None) -> list[list[Any]]:
            frame = pd.read_excel(
                book, sheet, header=None, dtype=object, na_filter=False, nrows=count
            )
            return frame.to_numpy().tolist()

        names = [str(each) for each in book.sheet_names]
        if name is not None and name not in names:
            raise unknown("sheet", name, names, shown)
        if name is None and len(names) > 1:
            names = [
                each for each in names if _header(rows_of(each, _TITLE_ROWS), expected)[1]
            ] or names
            if len(names) > 1:
                raise InputError(f"{shown} has several sheets. Set sheet to one of {names}.")
        rows = rows_of(name or names[0])
    return _below_header(rows, _header(rows, expected)[0], lambda row: f"row {row + 1}", shown)


def _lines(text: str, separator: str, shown: str) -> Iterator[tuple[int, list[str]]]:
    """The rows of a text, each with the line on which it starts."""
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if row:
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{shown}, line {line}: {error}. Check the quotes there.") from None


def _first_rows(text: str, separator: str) -> list[list[str]]:
    stream = io.StringIO(text[:_HEAD_CHARACTERS], newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    return list(islice(filter(None, reader), _TITLE_ROWS))


def _separator(text: str, expected: Container[str]) -> str:
    """The separator under which the header has most of the expected names."""

    def score(separator: str) -> tuple[int, int]:
        rows = _first_rows(text, separator)
        position, found = _header(rows, expected)
        return found, len(rows[position]) if rows else 0

    head = text[:_HEAD_CHARACTERS]
    scores = {each: score(each) for each in _SEPARATORS if each in head or each == ","}
    best = max(scores, key=scores.__getitem__)
    return " " if scores[best][0] == 0 and score(" ")[0] >= 2 else best


def _delimited(text: str, shown: str, expected: Container[str], separator: str | None) -> Sheet:
    separator = separator or _separator(text, expected)
    first_rows = _first_rows(text, separator)
    header = _header(first_rows, expected)[0]

    def place(row: int) -> str:
        return f"line {next(islice(_lines(text, separator, shown), row, None))[0]}"

    if len(text) > _HEAD_CHARACTERS and header < len(first_rows) - 1:
        sheet = _below_header(first_rows[: header + 1], header, place, shown, separator)
        start = next(islice(_lines(text[:_HEAD_CHARACTERS], separator, shown), header + 1, None))[0]
        body = _regular_body(text, start - 1, separator, len(sheet.names))
        if body is not None and sheet.names[-1]:
            sheet.length, sheet.cells = len(body), lambda position: body.iloc[:, position]
            return sheet
    rows = [row for _, row in _lines(text, separator, shown)]
    return _below_header(rows, header, place, shown, separator)


def _regular_body(text: str, skipped: int, separator: str, width: int) -> pd.DataFrame | None:
    """A long text read at Arrow's speed, or None if its rows or its quotes are irregular."""
    import pyarrow
    from pyarrow import csv as arrow

    quoted = '"' in text
    if separator not in _SEPARATORS or (quoted and (text.count('"') % 2 or ' "' in text)):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = arrow.read_csv(
            pyarrow.py_buffer(text.encode()),
            # Without threads, so that the process can still be forked safely.
            arrow.ReadOptions(column_names=names, skip_rows=skipped, use_threads=False),
            arrow.ParseOptions(delimiter=separator, newlines_in_values=quoted),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid:
        return None
    return table.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)
