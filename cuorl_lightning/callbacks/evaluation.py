"""Has each seed judged during training, and chooses the policy to deliver."""

from functools import partial
from typing import Any, Literal

from lightning import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.judges import ByFittedQ, ByRollouts, BySimulator, Findings, FromData, Judge, Wait
from cuorl_lightning.evaluation.picture import draw_paths
from cuorl_lightning.evaluation.rollouts import group_count, require_goals
from cuorl_lightning.policy import Policy
from cuorl_lightning.settings import Count, Settings
from cuorl_lightning.simulator import Simulator
from cuorl_lightning.system import workers
from cuorl_lightning.training.board import Delivery
from cuorl_lightning.training.journal import Snapshot
from cuorl_lightning.training.online import regret


class Evaluation(Settings, Callback):
    """Logs `score` from rollouts; with no environment, `action_distance` and `estimated_value` from the data.

    Args:
        count: Evaluations over the run, at most one per stage.
        episodes: Episodes per evaluation.
        final_episodes: Fresh episodes for the score of the delivered policy, and of the last one.
        deliver: `best` by score or estimated value, or `last`. `auto` is best by a score or a simulator, else last.
        play_off: Further episodes on which the best policy must beat the last one. 0 takes its word.
        overlap: Whether rollouts run during the next stages, and are read one evaluation later. By default on a GPU.
        estimator: With no environment: a `simulator` that is learned from the log, or `fitted_q` evaluation.
        fqe_updates: Updates for each fitted Q evaluation.
    """

    count: Count = 20
    episodes: Count = 10
    final_episodes: Count = 100
    deliver: Literal["auto", "best", "last"] = "auto"
    play_off: int = 30
    overlap: bool | None = None
    estimator: Literal["simulator", "fitted_q"] = "simulator"
    fqe_updates: Count = 8000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.play_off < 0:
            raise UserError(f"Evaluation: play_off must be at least 0, not {self.play_off}.")
        self._best: dict[int, dict[str, Any]] = {}  # per seed: a snapshot, and its value
        self._pending: dict[int, Snapshot] = {}
        self._waits: dict[int, Wait] = {}

    def setup(self, trainer: Trainer, model: Algorithm, stage: str) -> None:  # type: ignore[override]
        if model.board.conclude:
            raise UserError("A run needs exactly one Evaluation. In a config, set it under the key `evaluation`.")
        self._model, model.board.conclude, model.board.evaluation_settings = model, self.conclude, self.settings()

    def on_fit_start(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        self._task, self._judge = model.data.task, self._judge_for(model)
        model.board.metrics = self._judge.metrics
        can_choose = isinstance(self._judge, ByRollouts | BySimulator)
        self._keeps_best = self.deliver == "best" or (self.deliver == "auto" and can_choose)
        if self._keeps_best:
            if self._judge.metrics == ["action_distance"]:
                raise UserError("With no environment, and goals or no rewards, nothing can tell the best policy.")
            model.board.wanted.add(self._judge.metrics[0])

    def _judge_for(self, model: Algorithm) -> Judge:
        data = model.data
        if data.task:
            require_goals(model, data.task)
            if data.task.own is None:
                workers.preload(__name__, len(model.seeds) * group_count(self.episodes))
            return ByRollouts(data.task, data.episodes, self.episodes, self.final_episodes, self.play_off)
        if model.takes_goal or not data.dataset.rewarded:  # logged rewards say nothing of goals
            return FromData(data.episodes, data.held_out)
        if self.estimator == "fitted_q":
            return ByFittedQ(data.episodes, data.held_out, self.fqe_updates, model.compiled)
        learn = partial(Simulator, data.dataset, data.history, data.transitions.device, model.compiled)
        return BySimulator(data.episodes, data.held_out, learn)

    def on_train_start(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        if (model.parent or not model.updates) and not model.journal.updates:  # what the run starts from competes too
            self._evaluate(model)

    def on_train_epoch_end(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        stage, stages = model.data.stage, model.data.stage_count
        is_due = stage * self.count // stages > (stage - 1) * self.count // stages
        if is_due or model.journal.updates == model.updates:
            self._evaluate(model)

    def _evaluate(self, model: Algorithm) -> None:
        self._collect()
        self._pending = {seed: model.snapshot(seed) for seed in model.journal.running}
        for seed, snapshot in self._pending.items():
            for listener in model.board.on_snapshot:
                listener(seed, snapshot)
        self._start()
        if not (self._task and (model.device.type == "cuda" if self.overlap is None else self.overlap)):
            self._collect()

    def conclude(self) -> dict[int, Delivery]:
        model, journal = self._model, self._model.journal
        self._collect()
        deliveries, waits = {}, {}
        for seed in model.seeds:
            last = model.snapshot(seed)
            chosen = self._best.get(seed, last) if self._keeps_best else last
            if chosen["updates"] != last["updates"]:
                is_upheld = self._judge.upholds(model.policy(seed, chosen["weights"]), model.policy(seed), seed)
                chosen = chosen if is_upheld else last
            policy, at = model.policy(seed, chosen["weights"]), chosen["updates"]
            row = {"seed": seed, "updates": journal.stopped_at.get(seed, journal.updates), "delivered_updates": at}
            selection = dict(journal.curves[seed].get("score", [])).get(at)
            deliveries[seed] = Delivery(policy, row | {"score": None, "selection_score": selection, "last_score": None})
            waits[seed] = self._judge.start_final(policy, None if at == last["updates"] else model.policy(seed), seed)
        for seed, (policy, row) in deliveries.items():
            findings = waits[seed]()
            row.update(findings.readings)
            if (online := model.data.online) and self._task:
                row["online_returns"] = returns = online.experiences[seed].returns
                best = float(model.data.dataset.episode_returns.max())
                row["regret"] = regret(self._task, [each for _, each in returns], best)
            self._draw(f"maze/delivered/seed_{seed}", policy, findings, row["updates"])
        if isinstance(self._judge, BySimulator) and model.board.folder and model.trainer.is_global_zero:
            self._judge.simulator.plot_check(model.board.folder.model_check)
        return deliveries

    def state_dict(self) -> dict[str, Any]:
        return {"best": self._best, "pending": self._pending}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._best, self._pending = state_dict["best"], state_dict["pending"]

    def _start(self) -> None:
        model = self._model
        for seed, snapshot in self._pending.items():
            if seed not in self._waits:
                policy = model.policy(seed, snapshot["weights"])
                self._waits[seed] = self._judge.start(policy, seed, snapshot["updates"], model.board.wanted)

    def _collect(self) -> None:
        model = self._model
        # With overlap, a seed stops on a reading that is one evaluation old; what it trained since does not count.
        last = {seed: snapshot["updates"] for seed, snapshot in model.journal.stopped_with.items()}
        self._pending = {
            s: each for s, each in self._pending.items() if each["updates"] <= last.get(s, model.total_updates)
        }
        self._start()  # after a resume, the pending rollouts have to be run again
        for place, (seed, snapshot) in enumerate(self._pending.items()):
            findings, model.board.judged[seed] = self._waits[seed](), snapshot
            for name, reading in findings.readings.items():
                model.journal.record(seed, name, reading, snapshot["updates"])
                if model.online_steps and (steps := snapshot["updates"] - model.updates) >= 0:
                    model.journal.record(seed, f"online/{name}", reading, steps)
            value = findings.merit
            if self._keeps_best and value is not None and value >= self._best.get(seed, {}).get("value", value):
                self._best[seed] = {**snapshot, "value": value}
            if place == 0:  # one picture per evaluation, however many seeds
                self._draw("maze/training", model.policy(seed, snapshot["weights"]), findings, snapshot["updates"])
        self._pending, self._waits = {}, {}

    def _draw(self, tag: str, policy: Policy, findings: Findings, updates: int) -> None:
        model, task, logger = self._model, self._task, self._model.logger
        if not (task and findings.rollouts and isinstance(logger, TensorBoardLogger) and model.trainer.is_global_zero):
            return
        if figure := draw_paths(task, policy, model.data.dataset.observations, findings.rollouts):
            logger.experiment.add_figure(tag, figure, updates, close=False)
