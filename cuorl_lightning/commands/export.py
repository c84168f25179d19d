"""`export`: a run's policy as a file that needs nothing of this package."""

import math
from pathlib import Path

from cuorl_lightning.commands.delivered import delivered_policy
from cuorl_lightning.policy.export import export_policy, unresolved_columns
from cuorl_lightning.system.messages import say
from cuorl_lightning.training.run_folder import RunFolder


def export(run_dir: Path, *, output: Path, seed: int | None = None) -> None:
    """Write a policy with the input "observation" [batch, n] and the output "action", both in the data's own units.

    Args:
        run_dir: The folder of a finished run.
        output: A file ending in .onnx or .pt2.
        seed: Which seed's policy. By default the one that scored best during training, or else the first.
    """
    folder = RunFolder(run_dir)
    rows = folder.seed_rows(seed)
    chosen = max(rows, key=lambda row: -math.inf if row["selection_score"] is None else row["selection_score"])["seed"]
    policy = delivered_policy(folder, chosen)
    observation, action = policy.spaces.observation, policy.spaces.action
    inputs = "observation and goal" if policy.agent.takes_goal else "observation"
    error = export_policy(policy, output)
    say(
        f"{output}: seed {chosen}, {inputs} [batch, {policy.spaces.input_size}] -> action [batch, {action.size}]. "
        f"It differs from the trained policy by at most {error:.1g} of the action range."
    )
    if observation.keys:
        say(f"Join the observation's entries in this order: {', '.join(observation.keys)}.")
    elif policy.observation_names:
        say(f"Observation columns, in order: {', '.join(policy.observation_names)}.")
    if action.names:
        say(f"Action columns, in order: {', '.join(action.names)}.")
    for name, labels in zip(action.names, action.labels, strict=False):
        if labels:
            say(f"{name} is a number for its text: {', '.join(f'{n} is {label}' for n, label in enumerate(labels))}.")
    if policy.memory_size:
        say(
            f"It also takes last_action [batch, {action.size}], the one really applied, and memory [batch, "
            f"{policy.memory_size}]: zeros at the start, and then the next_memory that it returned."
        )
    for warning in unresolved_columns(policy):
        say(f"Warning: {warning}")
