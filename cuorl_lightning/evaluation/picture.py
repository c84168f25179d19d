"""A picture of a floor plan with an agent's value map and its paths."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from cuorl_lightning.envs.floor_plan import FloorPlan
from cuorl_lightning.evaluation.rollouts import Rollout
from cuorl_lightning.policy import Policy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SAMPLED_STATES = 20_000


def draw_paths(plan: FloorPlan, policy: Policy, observations: np.ndarray, rollouts: Sequence[Rollout]) -> "Figure":
    """Values are those of logged states, so the map is blank where the data never went."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    observations = observations[:: len(observations) // SAMPLED_STATES + 1]
    low, high = np.min(plan.walls, 0) - plan.cell / 2, np.max(plan.walls, 0) + plan.cell / 2
    width, height = (high - low) / plan.cell
    figure = Figure(figsize=(4.4 * width / height + 1, 4.6), layout="constrained")
    axes = figure.subplots()
    values = policy.agent.state_value(policy.spaces.observation.scaled(torch.from_numpy(observations))[None])
    if values is not None:
        x, y = observations[:, :2].T
        cells = axes.hexbin(x, y, values[0].numpy(), gridsize=round(6 * width), linewidths=0.2)
        figure.colorbar(cells, label="value", shrink=0.8)
    for x, y in plan.walls:
        axes.add_patch(Rectangle((x - plan.cell / 2, y - plan.cell / 2), plan.cell, plan.cell, color="0.25"))
    for rollout in rollouts:
        assert rollout.path is not None
        axes.plot(*rollout.path.T, color="darkorange" if rollout.total_reward else "crimson", linewidth=0.7)
    for label, (x, y) in plan.marks:
        corner = x - 0.3 * plan.cell, y - 0.3 * plan.cell
        axes.annotate(label, corner, fontsize=14, weight="bold", ha="center", va="center")
    reached = sum(rollout.total_reward > 0 for rollout in rollouts)
    axes.set(title=f"{reached} of {len(rollouts)} reach the goal (orange)", aspect="equal")
    axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]))
    return figure
