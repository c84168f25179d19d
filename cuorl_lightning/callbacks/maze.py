"""A picture of the maze with the agent's value map and its evaluation paths."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from lightning.pytorch.loggers import TensorBoardLogger

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.envs.maze import CELL, Maze
from cuorl_lightning.evaluation.rollouts import Rollout
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy import Policy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SAMPLED_STATES = 20_000


def log_maze(model: Algorithm, task: Task, policy: Policy, rollouts: Sequence[Rollout], tag: str, step: int) -> None:
    if task.maze and isinstance(model.logger, TensorBoardLogger) and model.trainer.is_global_zero:
        observations = model.data.dataset.observations
        figure = draw_maze(Maze(task.maze), policy, observations[:: len(observations) // SAMPLED_STATES + 1], rollouts)
        model.logger.experiment.add_figure(tag, figure, step, close=False)


def draw_maze(maze: Maze, policy: Policy, observations: np.ndarray, rollouts: Sequence[Rollout]) -> "Figure":
    """Values are those of logged states, so the map is blank where the data never went."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    width, height = np.ptp(maze.walls, axis=0) + 1
    figure = Figure(figsize=(4.4 * width / height + 1, 4.6), layout="constrained")
    axes = figure.subplots()
    values = policy.agent.state_value(policy.scaling.observation(torch.from_numpy(observations))[None])
    if values is not None:
        x, y = observations[:, :2].T
        cells = axes.hexbin(x, y, values[0].numpy(), gridsize=6 * width, linewidths=0.2)
        figure.colorbar(cells, label="value", shrink=0.8)
    for wall in maze.walls:
        x, y = maze.centre(wall) - CELL / 2
        axes.add_patch(Rectangle((x, y), CELL, CELL, color="0.25"))
    for rollout in rollouts:
        axes.plot(*rollout.path.T, color="darkorange" if rollout.total_reward else "crimson", linewidth=0.7)
    for cell, label in (((0, 0), "S"), (maze.goal, "G")):
        axes.annotate(label, tuple(maze.centre(cell) - 1.2), fontsize=14, weight="bold", ha="center", va="center")
    reached = sum(rollout.total_reward > 0 for rollout in rollouts)
    axes.set(title=f"{reached} of {len(rollouts)} reach the goal (orange)", aspect="equal")
    axes.set(xlim=(-1.5 * CELL, (width - 1.5) * CELL), ylim=((height - 1.5) * CELL, -1.5 * CELL))
    return figure
