import gymnasium as gym
import h5py
import numpy as np
import pytest
from gymnasium.envs.mujoco import MujocoEnv
from gymnasium.utils.env_checker import check_env

from cuorl_lightning.envs.maze import Maze
from tests.toy import REAL

NAMES = ["Hopper", "HalfCheetah", "Walker2d", "AntMaze-UMaze", "AntMaze-Medium", "AntMaze-Large"]


@pytest.mark.parametrize("name", NAMES)
def test_gymnasium_accepts_it(name):
    env = gym.make(f"cuorl/{name}-v2")
    assert isinstance(env.unwrapped, MujocoEnv)
    assert env.spec.max_episode_steps == (700 if "UMaze" in name else 1000)
    check_env(env.unwrapped, skip_render_check=True)


def replay(env_id, file):
    """Median one-step errors of state and reward, and whether each termination was reproduced."""
    env = gym.make(env_id).unwrapped
    env.reset(seed=0)
    with h5py.File(REAL / "d4rl" / f"{file}.hdf5") as data:
        observations, actions, rewards, ends = (
            data[key][:900] for key in ("observations", "actions", "rewards", "terminals")
        )
    positions, errors, agree = env.model.nq, [], []
    for row in range(len(actions) - 1):
        state = observations[row] if "antmaze" in file else np.r_[0, observations[row]]
        if file.startswith(("hopper", "walker")) and np.abs(state[positions:]).max() >= 10:
            continue  # these velocities were clipped when they were stored
        env.set_state(state[:positions], state[positions:])
        observation, reward, terminated, *_ = env.step(actions[row])
        errors.append((np.abs(observation - observations[row + 1]).max(), abs(reward - rewards[row])))
        agree.append(terminated == ends[row])
    return *np.median(errors, axis=0), all(agree)


needs_real_data = pytest.mark.skipif(not REAL.is_dir(), reason="the real dataset files are not in ../shared")


@needs_real_data
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("Hopper", "hopper_medium-v2"),
        ("Walker2d", "walker2d_medium-v2"),
        ("HalfCheetah", "halfcheetah_medium-v2"),
        ("AntMaze-UMaze", "antmaze-umaze-v0"),
        ("AntMaze-Large", "antmaze-large-play-v0"),
    ],
)
def test_real_d4rl_transitions_replay(name, file):
    state_error, reward_error, terminations_agree = replay(f"cuorl/{name}-v2", file)
    assert state_error < 1e-3
    assert reward_error < 1e-3
    assert terminations_agree


@needs_real_data
def test_the_replay_tells_the_stock_task_apart():
    assert replay("Hopper-v5", "hopper_medium-v2")[0] > 1e-3


def test_the_goal_is_drawn_per_episode_and_ends_it():
    env = gym.make("cuorl/AntMaze-UMaze-v2").unwrapped
    goals = np.array([(env.reset(seed=seed), env.goal)[1] for seed in range(200)]) - [0, 8]
    assert 0 < goals.min() < 0.2 and 1.3 < goals.max() < 1.5
    assert env.step(np.zeros(8))[1:3] == (0, False)
    env.data.qpos[:2] = env.goal
    assert env.step(np.zeros(8))[1:3] == (1, True)


@pytest.mark.parametrize(("name", "length"), [("UMaze", 6), ("Medium", 10), ("Large", 14)])
def test_shortest_routes(name, length):
    maze = Maze(name)
    routes, path = maze.routes_to(maze.goal), [(0, 0)]
    while path[-1] != maze.goal:
        path.append(routes[path[-1]])
    assert len(path) - 1 == length
    assert set(routes) == set(maze.free)
