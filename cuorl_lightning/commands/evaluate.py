"""`evaluate`: a finished run on episodes that neither selected nor scored it before, or in a learned simulator."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from json import dumps
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from cuorl_lightning import sources
from cuorl_lightning.commands.delivered import delivered_policy
from cuorl_lightning.commands.summary import described_verdict
from cuorl_lightning.data.options import READING
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.finding import FROM_PYTHON, checked
from cuorl_lightning.evaluation.intervals import mean_interval
from cuorl_lightning.evaluation.rollouts import episode_seeds, returns_of, start_rollouts
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.evaluation.video import check_rendering, film
from cuorl_lightning.policy import Policy
from cuorl_lightning.simulator import Simulator
from cuorl_lightning.system.messages import figures, say
from cuorl_lightning.training.following import aligned
from cuorl_lightning.training.run_folder import RunFolder


def evaluate(
    run_dir: Path,
    episodes: int = 100,
    env: str | None = None,
    seed: int | None = None,
    video: bool = False,
    json: bool = False,
    source: str | list[str] | None = None,
    baseline: str | None = None,
) -> None:
    """Score each seed's delivered policy, with a 95% interval. With no environment, give a verdict from logs.

    Args:
        run_dir: The folder of a finished run.
        episodes: Episodes per seed.
        env: A Gymnasium id. By default the one that the run was scored in.
        seed: Only this seed.
        video: Also film one episode per seed, into the run's `videos` folder.
        json: Print JSON.
        source: The logs for a verdict, which are read as the run's were. By default the run's own.
        baseline: An SQL condition for the rows that a verdict compares with. By default the run's.
    """
    if episodes < 1:
        raise UserError(f"--episodes must be at least 1, not {episodes}.")
    folder = RunFolder(run_dir)
    policies = {row["seed"]: delivered_policy(folder, row["seed"]) for row in folder.seed_rows(seed)}
    if source or baseline or not (env or video or folder.read_results()["task"]):
        if env or video:
            raise UserError("--source and --baseline ask for a verdict from logs, which has no --env or --video.")
        verdicts = _verdicts(folder, policies, source, baseline)
        lines = (f"  seed {row['seed']}: {described_verdict(row)}" for row in verdicts)
        say(dumps({"seeds": verdicts}) if json else "\n".join(["In a simulator that is learned from the log:", *lines]))
        return
    task = _task(folder, env, next(iter(policies.values())))
    if video:
        check_rendering(task)
    waits = {
        each: start_rollouts(policy, task, episode_seeds("evaluate", each, episodes))
        for each, policy in policies.items()
    }
    rows: list[dict[str, Any]] = []
    for each, wait in waits.items():
        returns = returns_of(wait())
        scores = task.score(returns)
        interval = mean_interval(scores, successes=task.pass_or_fail)
        rows.append({"seed": each, "score": scores.mean(), "interval": interval, "mean_return": returns.mean()})
        if video:
            film(task, policies[each], folder.video(each), episode_seeds("evaluate", each, 1)[0])
            rows[-1]["video"] = str(folder.video(each))
    result = {"env": task.env_id, "score_type": task.score_type, "episodes": episodes, "seeds": rows}
    say(dumps(result) if json else _described(result))


def _verdicts(
    folder: RunFolder, policies: dict[int, Policy], source: str | list[str] | None, baseline: str | None
) -> list[dict[str, Any]]:
    results, policy = folder.read_results(), next(iter(policies.values()))
    settings = {name: value for name, value in results.get("data_settings", {}).items() if name in READING}
    if not source and "arrays" in results["dataset"]["sources"]:
        raise UserError(f"{folder.path} was trained on arrays. Name logs with --source, or an environment with --env.")
    settings |= {"source": source or results["dataset"]["sources"]} | ({"baseline": baseline} if baseline else {})
    try:
        data = sources.load(**settings)
    except UserError as error:
        raise UserError(
            f"{error}{'' if source else ' Name the logs with --source, or an environment with --env.'}"
        ) from error
    if not source and data.fingerprint() != results["dataset"]["fingerprint"]:
        raise UserError("The run's data has changed since it was trained. To use it as it is, name it with --source.")
    data = aligned(data, policy.spaces)
    if policy.agent.takes_goal or not data.rewarded:
        raise UserError("A verdict needs rewards, and a policy that takes no goal. Name an environment with --env.")
    with redirect_stdout(sys.stderr):  # which keeps --json clean
        simulator = Simulator(data, policy.spaces.history.steps if policy.spaces.history else 0)
    return [{"seed": seed} | asdict(simulator.verdict(each)) for seed, each in policies.items()]


def _task(folder: RunFolder, env: str | None, policy: Policy) -> Task:
    saved = folder.read_results()["task"]
    if saved and env is None and saved["env_id"].startswith(FROM_PYTHON):
        raise UserError(f"{folder.path} was scored in an environment that has no id. Name one with --env.")
    if saved and env in (None, saved["env_id"]):
        task = Task.from_stored(saved)
    elif env:
        task = Task(env)
    else:
        raise UserError(f"{folder.path} was trained without an environment. Name one with --env.")
    return checked(task, policy.spaces)


def _described(result: dict[str, Any]) -> str:
    scale = "0-100 scale" if result["score_type"] == "normalised" else "raw return"
    lines = [f"{result['env']}, {result['episodes']} episodes per seed, {scale}"]
    style = figures([number for row in result["seeds"] for number in (row["score"], *row["interval"])])
    for row in result["seeds"]:
        low, high = row["interval"]
        video = f", {row['video']}" if "video" in row else ""
        lines.append(
            f"  seed {row['seed']}: {row['score']:{style}} (95% interval {low:{style}} to {high:{style}}){video}"
        )
    if len(scores := [row["score"] for row in result["seeds"]]) > 1:
        lines.append(f"Mean {fmean(scores):{style}} ± {stdev(scores):{style}} over {len(scores)} seeds")
    return "\n".join(lines)
