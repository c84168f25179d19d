"""The time and memory that a long historian export takes to prepare: python -m speed.historian [ROWS]."""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

from cuorl_lightning.collect.tank import FLOW, INLET, OUTLET, PUMP, SET_POINT, VALVE, write_log
from cuorl_lightning.data.dataset import ARRAY_FIELDS
from cuorl_lightning.sources import load

STEPS = 100_000


def write(path: Path, rows: int) -> None:
    """The example log again and again, with its stops and failed readings, under a clock that runs on."""
    write_log(once := path.with_name("once.csv"), STEPS, seed=0)
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("SET enable_progress_bar = false")
        log = database.read_csv(str(once), all_varchar=True, header=True).filter("Timestamp IS NOT NULL")
        log.to_table("log")
        database.execute("CREATE TABLE long AS FROM log LIMIT 0")
        for turn in range(rows // len(log) + 1):
            database.execute(f"""INSERT INTO long SELECT * REPLACE (strftime(
                strptime(Timestamp, '%d-%b-%y %X') + to_seconds({5 * STEPS * turn}), '%d-%b-%y %X') AS Timestamp)
                FROM log""")
        database.table("long").limit(rows).write_csv(str(path))


def measure(path: Path) -> str:
    observations = [OUTLET, INLET, FLOW, SET_POINT, f'"{SET_POINT}" - "{OUTLET}"']
    columns = {"time": "Timestamp", "observation": observations, "action": VALVE}
    started = time.process_time()
    data = load(path, columns, reward=f'-abs("{SET_POINT}" - "next.{OUTLET}")', where=f"\"{PUMP}\" = 'RUN'")
    seconds, size = time.process_time() - started, sum(getattr(data, field).nbytes for field in ARRAY_FIELDS)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (
        f"{data.accounts[0].rows:,} rows ({path.stat().st_size / 1e6:,.0f} MB) gave {len(data):,} transitions in "
        f"{seconds:.1f} s of CPU time. The process peaked at {peak / 1e6:,.0f} MB, {peak / size:.2f} times the arrays' "
        f"{size / 1e6:,.0f} MB."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "historian.csv")
        with ProcessPoolExecutor(1) as writer:  # so that its memory does not count
            writer.submit(write, file, int(sys.argv[1]) if sys.argv[1:] else 10_000_000).result()
        print(measure(file))
