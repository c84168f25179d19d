"""Computes expressions over a log's ordered rows with DuckDB, a block at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from cuorl_lightning.data.expressions.parsing import Expression, Reference
from cuorl_lightning.data.formats import sql
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.memory import blocks

_DAY = 86_400


def condition(expression: Expression, log: Log) -> tuple[np.ndarray, np.ndarray]:
    """Where it holds, and where it cannot be told."""
    holds, unknown = np.empty((2, len(log)), bool)
    for rows, values, _ in _blocks(expression, log, len(log), "BOOLEAN"):
        holds[rows], unknown[rows] = values == 1, np.isnan(values)
    return holds, unknown


def rewards(expression: Expression, log: Log, edges: np.ndarray) -> np.ndarray:
    """NaN where a cell failed, or its row lies beyond one of the `edges`, which mark the last rows before breaks."""
    shifts = {reference.shift for reference in expression.references}
    alone = (edges & (1 in shifts)) | (np.roll(edges, 1) & (-1 in shifts))
    result = np.empty(len(log))
    _fill(result, expression, log, alone)
    log.account.leave_out("follow a gap, so that the reward has no previous row", alone & ~edges)
    return result


def observation(expression: Expression, log: Log) -> np.ndarray:
    result = np.empty(len(log.states))
    _fill(result, expression, log, np.zeros(len(result), bool))
    return result


def _fill(result: np.ndarray, expression: Expression, log: Log, skipped: np.ndarray) -> None:
    undefined = 0
    for rows, values, failed in _blocks(expression, log, len(result), "DOUBLE"):
        known = ~failed & ~skipped[rows]
        undefined += int(np.count_nonzero(known & ~np.isfinite(values)))
        result[rows] = np.where(known & np.isfinite(values), values, np.nan)
    problem = f"no finite value in {undefined:,} of {len(result):,} rows, as from a division by zero"
    if undefined > len(result) / 2:
        raise expression.origin.error(f"there is {problem} or a CASE with no ELSE.")
    if undefined:
        log.notes.append(f"`{expression.text}` has {problem}. They are left out.")


def _blocks(expression: Expression, log: Log, count: int, kind: str) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """The rows, their values with NaN for NULL, and which of them touch a failed reading."""
    texts = pa.array(log.texts, pa.string())
    try:
        with sql.connect(reads=False) as database:
            for rows in blocks(count, 2 * len(expression.references)):
                places = np.arange(rows.start, rows.stop)
                cells = [_cells(each, log, (places + each.shift) % count, texts) for each in expression.references]
                table = database.from_arrow(pa.table(cells, [str(place) for place in range(len(cells))]))
                is_a_flag = expression.tree["class"] == "COLUMN_REF"
                if kind == "BOOLEAN" and not is_a_flag and table.project(expression.sql).types[0] != kind:
                    raise ValueError("the result is not true or false. Compare it with something.")
                # TRY makes NULL of ln(0), but would also hide a mistake such as a date that is none.
                guarded = f"TRY({expression.sql})" if kind == "DOUBLE" else expression.sql
                values = table.project(f"({guarded})::{kind}::DOUBLE").to_arrow_table()[0].to_numpy()
                failed = np.zeros(len(places), bool)
                for numbers in (each for each in cells if each.type == pa.float64()):
                    failed |= numbers.is_null().to_numpy(zero_copy_only=False)
                yield rows, values, failed
    except ValueError as error:
        raise expression.origin.error(str(error).splitlines()[0]) from error


def _cells(reference: Reference, log: Log, rows: np.ndarray, texts: pa.Array) -> pa.Array:
    name, columns = reference.column, log.origin.columns
    if reference.use == "number":
        values = log.tags()[name][rows].astype(np.float64, copy=False)
        return pa.array(values, mask=~np.isfinite(values))  # in SQL, NaN is above every number
    if reference.use == "text" and name in columns.get("time", ())[:1]:
        if "time" not in log.rows:
            raise ValueError(f"{name!r} holds no dates.")
        seconds = log.rows["time"][rows]
        seconds -= seconds % _DAY if len(columns["time"]) > 1 else 0
        return pa.array(np.rint(seconds * 1e6).astype("datetime64[us]"))
    codes = log.rows["labels"][rows, columns["labels"].index(name)]
    return texts.take(pa.array(codes, mask=(codes == 0) & (reference.use == "presence")))
