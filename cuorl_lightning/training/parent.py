"""A finished run that another starts from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cuorl_lightning import upgrades
from cuorl_lightning.errors import UserError
from cuorl_lightning.policy import Agent, load_weights_only
from cuorl_lightning.replay import Transitions
from cuorl_lightning.spaces import Spaces
from cuorl_lightning.training.run_folder import CHECKPOINT_VERSION, RunFolder

SCALING = "history", "max_move", "normalise_observations", "reward_scale", "reward_shift"
REFIT_ROWS, REFIT_UPDATES, REFIT_BATCH, REFIT_RATE = 20_000, 800, 256, 4e-3


class Parent:
    def __init__(self, path: str | Path) -> None:
        self.folder = RunFolder(Path(path).expanduser())
        self._results = self.folder.read_results()
        self.checkpoint = load_weights_only(self.folder.checkpoint, CHECKPOINT_VERSION)
        upgrades.checkpoint(self.checkpoint)

    def record(self) -> dict[str, Any]:
        """For the results of the run that follows."""
        earlier = self._results.get("parent") or {"updates": 0}
        updates = earlier["updates"] + self.checkpoint["journal"]["updates"]
        return {"run_dir": str(self.folder.path), "dataset": self._results["dataset"], "updates": updates}

    def require_same_scaling(self, settings: dict[str, Any]) -> None:
        """The networks have learned in these units, so a change would be ignored."""
        for name, before in self._results.get("data_settings", {}).items():
            if name in SCALING and settings[name] != before:
                raise UserError(f"{self.folder.path} has the {name} {before}, which cannot become {settings[name]}.")

    def load_into(self, agent: Agent, seeds: Sequence[int]) -> None:
        """The last weights and optimiser state of these seeds."""
        own = list(self.checkpoint["journal"]["curves"])
        if missing := [seed for seed in seeds if seed not in own]:
            raise UserError(f"{self.folder.path} has no seed {missing[0]}, only {own}. Add it there first.")
        places = [own.index(seed) for seed in seeds]
        state = {key: tensor[places] for key, tensor in self.checkpoint["state_dict"].items()}
        shapes = [{key: tensor.shape for key, tensor in each.items()} for each in (state, agent.state_dict())]
        if changed := sorted({key.split(".")[0] for key, _ in shapes[0].items() ^ shapes[1].items()}):
            raise UserError(
                f"These settings give {changed[0]} another shape than in {self.folder.path}. Keep that run's."
            )
        agent.load_state_dict(state)


def refit_to_wider_actions(agent: Agent, transitions: Transitions, before: Spaces, seeds: int) -> None:
    """A wider range changes what the networks' actions mean, so they are fitted to act and value as they did."""
    now, rows = transitions.spaces, torch.arange(0, len(transitions), len(transitions) // REFIT_ROWS + 1)
    rows = rows.to(transitions.device)

    def inputs() -> list[Tensor]:
        return [
            each.cpu().expand(seeds, -1, -1) for each in (transitions.observations(rows), transitions.actions(rows))
        ]

    def outputs(observation: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        value = agent.action_value(observation, action)
        value = agent.state_value(observation) if value is None else value
        return agent.act(observation), torch.zeros(observation.shape[:2]) if value is None else value

    transitions.rescale(before)
    with torch.no_grad():
        actions, values = outputs(*inputs())
    transitions.rescale(now)
    if before.move_share is None:
        actions = now.action.scaled(before.action.within_range(actions).to(transitions.device)).cpu()
    seen, unit = inputs(), values.std(1, keepdim=True) + 1e-6
    adam = torch.optim.Adam([each for each in agent.parameters() if each.requires_grad], REFIT_RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, REFIT_RATE, REFIT_UPDATES, pct_start=0.1)
    for batch in torch.randint(len(rows), (REFIT_UPDATES, REFIT_BATCH), generator=torch.Generator().manual_seed(0)):
        action, value = outputs(*(each[:, batch] for each in seen))
        errors = (action - actions[:, batch]).square().sum(-1) + ((value - values[:, batch]) / unit).square()
        errors.mean(1).sum().backward()
        adam.step()
        schedule.step()
        adam.zero_grad()
    for name, network in agent.named_children():
        if name.startswith("target_"):
            network.load_state_dict(agent.get_submodule(name.removeprefix("target_")).state_dict())
