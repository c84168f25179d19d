"""Lightning callbacks. Their YAML presets are in the top-level `callbacks` folder."""

from cuorl_lightning.callbacks.evaluation import Evaluation
from cuorl_lightning.callbacks.keep_policies import KeepPolicies
from cuorl_lightning.callbacks.results import Results
from cuorl_lightning.callbacks.stopping import SecretaryStopping
from cuorl_lightning.callbacks.video import Video

__all__ = ["Evaluation", "KeepPolicies", "Results", "SecretaryStopping", "Video"]
