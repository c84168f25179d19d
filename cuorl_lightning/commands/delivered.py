"""Opens what a finished run delivered."""

from cuorl_lightning.errors import DamagedFile, UserError
from cuorl_lightning.policy import Policy
from cuorl_lightning.training.run_folder import RunFolder


def delivered_policy(folder: RunFolder, seed: int) -> Policy:
    try:
        return Policy.load(folder.policy(seed))
    except DamagedFile as error:
        raise UserError(f"{error} {folder.remedy}") from error
