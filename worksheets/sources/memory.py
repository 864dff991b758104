"""DataFrames, columns and records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from studyspec.errors import DoeplanError
from worksheets.grid import MARGIN, MOST_COLUMNS, MOST_ROWS, Contents, Grid, cleaned

if TYPE_CHECKING:
    import pandas as pd


def frame_grid(frame: "pd.DataFrame") -> Grid:
    """A named index counts as a column."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype != np.float32 for dtype in set(frame.dtypes)):
        return _grid(frame.columns, list(frame.to_numpy(dtype=float, copy=True).T))
    categorical = frozenset(at for at, dtype in enumerate(frame.dtypes) if dtype.name == "category")
    return replace(_grid(frame.columns, [_contents(column) for _, column in frame.items()]), categorical=categorical)


def columns_grid(columns: Mapping[Any, Any]) -> Grid:
    for name, values in columns.items():
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise DoeplanError(f'The table\'s column "{name}" should be a list, with a value for each run.')
    return _grid(columns, [_contents(values) for values in columns.values()])


def records_grid(records: Sequence[Any]) -> Grid:
    if not all(isinstance(record, Mapping) for record in records):
        raise DoeplanError('A list of runs should hold a dict for each run, as in [{"Time": 5, "Yield": 61.5}].')
    names = dict.fromkeys(name for record in records for name in record)
    return columns_grid({name: [record.get(name) for record in records] for name in names})


def _grid(names: Iterable[Any], columns: list[Contents]) -> Grid:
    headers = [str(name).strip() for name in names]
    for header, column in zip(headers, columns, strict=True):
        if len(column) != len(columns[0]):
            raise DoeplanError(f"{header} has {len(column)} values and {headers[0]} has {len(columns[0])}. Even them.")
    if len(columns) > MOST_COLUMNS + MARGIN or (columns and len(columns[0]) > MOST_ROWS):
        raise DoeplanError(f"The table is over the limit of {MOST_ROWS:,} rows or {MOST_COLUMNS} columns. Split it.")
    return Grid(columns=columns, headers=headers)


def _contents(values: Any) -> Contents:
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf" and values.ndim == 1:
        # Through text, so that a single-precision 0.1 does not become 0.10000000149.
        return np.array(np.asarray(values).astype(str) if dtype == np.float32 else values, dtype=float)
    if hasattr(values, "isna"):
        values = np.where(values.isna(), np.array(None), values.to_numpy(dtype=object))
    return cleaned([_typed(value) for value in values])


def _typed(value: Any) -> Any:
    """NaN as an empty cell, and the JSON of a censored result as it would be typed."""
    if isinstance(value, dict) and value.keys() == {"low", "high"}:
        low, high = value["low"], value["high"]
        return f"<{high}" if low is None else f">{low}" if high is None else f"{low}..{high}"
    return None if isinstance(value, float) and value != value else value
