import json

import pytest


@pytest.fixture
def make_run(tmp_path):
    """Writes a finished run as `fit` would. Selection scores lie 10 above the fresh ones, and last scores 5 below."""

    def make(
        method="A",
        dataset="hopper",
        scores=(10, 20, 60),
        *,
        first_seed=0,
        stops=None,
        settings=None,
        env="cuorl/Hopper-v2",
        normalised=True,
        sources=None,
        curriculum=None,
        **header,
    ):
        folder = tmp_path / "runs" / f"{len(list(tmp_path.glob('runs/*'))):02}"
        folder.mkdir(parents=True)
        seeds = []
        for index, score in enumerate(scores):
            updates = stops[index] if stops else 1000
            stages = range(250, updates + 1, 250)
            curves = {
                "score" if env else "action_distance": [[at, score * at / 1000] for at in stages],
                "loss/actor": [[at, 1.0] for at in stages],
                "curriculum/selected": [[at, 1 - at / 2000] for at in stages],
                "share/good": [[at, at / 1000] for at in stages],
                "share/bad": [[at, 1 - at / 1000] for at in stages],
            }
            row = {"seed": first_seed + index, "updates": updates, "delivered_updates": updates, "curves": curves}
            if env:
                row |= {"score": score, "selection_score": score + 10, "last_score": score - 5, "scores": [score] * 9}
            else:
                row |= dict.fromkeys(("score", "selection_score", "last_score"))
                row |= {"estimated_value": score, "value_diverged": score > 50, "logged_value": 3.0}
            seeds.append(row)
        task = {"env_id": env, "options": {}, "reference_returns": [0, 3000] if normalised else None, "maze": None}
        results = {
            "format_version": 1,
            "method": method,
            "algorithm": "TD3BC",
            "curriculum": curriculum and {"name": curriculum},
            "settings": {"alpha": 2.5},
            "dataset": {"sources": sources or [f"/home/me/{dataset}.npz"], "labels": [dataset], "fingerprint": dataset},
            "task": env and task,
            "score_type": env and ("normalised" if normalised else "return"),
            "planned_updates": 1000,
            "seeds": seeds,
        }
        if "fingerprint" in header:
            results["dataset"]["fingerprint"] = header.pop("fingerprint")
        identity = {"seeds": [row["seed"] for row in seeds], "model.alpha": 2.5} | (settings or {})
        (folder / "results.json").write_text(json.dumps(results | header))
        (folder / "run.json").write_text(json.dumps({"format_version": 1, "identity": identity}))
        return folder

    return make
