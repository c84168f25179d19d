"""A run that 0.4.0 stored resumes on the very arrays that it began with. The fingerprints are that release's."""

import numpy as np
import pandas as pd
import pytest

from cuorl_lightning.sources import load

ROWS = np.arange(200)
TABLE = pd.DataFrame({"obs_y": ROWS * 37 % 101 / 10, "obs_x": ROWS * 11 % 53 / 7, "action": ROWS * 7 % 13 / 3})
TABLE["reward"] = ROWS % 17 / 3
NUMBERED = TABLE.rename(columns={"obs_y": "obs_0", "obs_x": "obs_1"})
CASES = {
    "named": ([TABLE], None),
    "next": (
        [TABLE.assign(next_obs_y=TABLE.obs_y + 1, next_obs_x=TABLE.obs_x + 1)],
        {"observation": ["obs_y", "obs_x"]},
    ),
    "mix": ([TABLE, TABLE.rename(columns={"obs_x": "obs_z"})], None),
    "offset": ([NUMBERED.assign(obs_0=NUMBERED.obs_0 + 2e6)], None),
    "wild": ([NUMBERED.mask(pd.Series(ROWS == 50), 9999, axis=0)], None),
    "time": ([NUMBERED.assign(time=-ROWS)], None),
    "marks": ([NUMBERED.assign(is_first=ROWS % 20 == 0, is_last=ROWS % 20 == 19, is_terminal=ROWS == 19)], None),
    "done": ([NUMBERED.assign(done=ROWS % 20 == 19)], None),
}
FINGERPRINTS = {
    "named": "caf679bc3802e6e8",
    "next": "dd62c6e070ddf2fc",
    "mix": "18b79e1a5aa4d823",
    "offset": "6b79b9faf21ecc74",
    "wild": "21f08346c77f4114",
    "time": "3ff6f17244a0e85b",
    "marks": "3ff6f17244a0e85b",
    "done": "7846a480e7db2297",
}
REAL_FINGERPRINTS = {
    "d3rlpy/pendulum_v1.1.0.h5": "70a754190301d38f",
    "d4rl/ant_medium-v2.hdf5": "d153203a8507c113",
    "d4rl/antmaze-large-play-v0.hdf5": "67318b9fac7f8f25",
    "d4rl/antmaze-medium-diverse-v0.hdf5": "cd75b3da33d10fe7",
    "d4rl/antmaze-umaze-v0.hdf5": "e3db21bc76d074e0",
    "d4rl/door-human-v1.hdf5": "e50f40c9b6f80e62",
    "d4rl/halfcheetah_medium-v2.hdf5": "b811188be8a16e5b",
    "d4rl/halfcheetah_medium.hdf5": "8f00c19590bd64e5",
    "d4rl/hopper_medium-v2.hdf5": "6c7d06f21dc24814",
    "d4rl/hopper_medium.hdf5": "8b2759584cd8ff7b",
    "d4rl/hopper_medium_replay-v1.hdf5": "b1f0a7f2e489d0c0",
    "d4rl/walker2d_medium-v2.hdf5": "9e8adab16867b8e4",
    "robomimic/lift_low_dim.hdf5": "ab10997282062b24",
    "minari/D4RL/door/human-v2": "2a67476877b0d8ea",
}


@pytest.mark.parametrize("case", CASES)
def test_the_first_rules(tmp_path, case):
    tables, columns = CASES[case]
    paths = [tmp_path / f"{number}.csv" for number in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        table.to_csv(path, index=False)
    assert load(paths, columns, rules=1).fingerprint() == FINGERPRINTS[case]


@pytest.mark.parametrize("file", REAL_FINGERPRINTS)
def test_real_files_are_the_same_under_both_rules(real, file):
    assert load(real / file).fingerprint() == load(real / file, rules=1).fingerprint() == REAL_FINGERPRINTS[file]
