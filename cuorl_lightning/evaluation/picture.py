"""A picture of an agent's value map and its paths, in a floor plan if there is one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from cuorl_lightning.envs.floor_plan import FloorPlan
from cuorl_lightning.evaluation.rollouts import Rollout, plane_of
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy import Policy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SAMPLED_STATES = 20_000


def draw_paths(task: Task, policy: Policy, observations: np.ndarray, rollouts: Sequence[Rollout]) -> "Figure | None":
    """Values are those of logged states, so the map is blank where the data never went. They are for the first goal."""
    if not (plane := plane_of(policy, task)):
        return None
    from matplotlib.figure import Figure

    observations = observations[:: len(observations) // SAMPLED_STATES + 1]
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    axes = figure.subplots()
    if (values := _values(policy, observations, rollouts[0].goal)) is not None:
        x, y = observations[:, plane].T
        figure.colorbar(axes.hexbin(x, y, values, gridsize=60, linewidths=0.2), label="value", shrink=0.8)
    if task.floor_plan:
        _draw_plan(axes, task.floor_plan)
    for rollout in rollouts:
        assert rollout.path is not None
        failed = task.pass_or_fail and not rollout.total_reward
        axes.plot(*rollout.path.T, color="crimson" if failed else "darkorange", linewidth=0.7)
        if rollout.goal is not None:
            axes.plot(*rollout.goal[plane], "*", color="white" if rollout is rollouts[0] else "black", zorder=3)
    reached = sum(rollout.total_reward > 0 for rollout in rollouts)
    axes.set(title=f"{reached} of {len(rollouts)} reach the goal (orange)" if task.pass_or_fail else "", aspect="equal")
    return figure


def _values(policy: Policy, observations: np.ndarray, goal: np.ndarray | None) -> np.ndarray | None:
    agent, scaled = policy.agent, policy.spaces.observation.scaled
    states = scaled(torch.from_numpy(observations))[None]
    if agent.takes_goal:
        values = agent.goal_value(states, scaled(torch.as_tensor(goal)).expand_as(states))
    else:  # a lone state lacks the past that a policy with a history needs
        values = None if policy.memory_size else agent.state_value(states)
    return None if values is None else values[0].numpy()


def _draw_plan(axes: "Axes", plan: FloorPlan) -> None:
    from matplotlib.patches import Rectangle

    for x, y in plan.walls:
        axes.add_patch(Rectangle((x - plan.cell / 2, y - plan.cell / 2), plan.cell, plan.cell, color="0.25"))
    for label, (x, y) in plan.marks:
        corner = x - 0.3 * plan.cell, y - 0.3 * plan.cell
        axes.annotate(label, corner, fontsize=14, weight="bold", ha="center", va="center")
    low, high = np.min(plan.walls, 0) - plan.cell / 2, np.max(plan.walls, 0) + plan.cell / 2
    axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]))
