from pathlib import Path

import pytest

from cuorl_lightning.commands.parsing import call_with_arguments
from cuorl_lightning.errors import UserError


def test_several_positionals_flags_and_required_options():
    calls = []

    def command(*folders: Path, output: Path, json: bool = False, hidden: tuple[int, ...] = (1,)):
        calls.append((folders, output, json, hidden))

    call_with_arguments(command, "x", ["--json", "a", "2", "--output=o", "--hidden", "[2,3]"])
    call_with_arguments(command, "x", ["--output", "o", "a"])
    assert calls == [((Path("a"), Path("2")), Path("o"), True, (2, 3)), ((Path("a"),), Path("o"), False, (1,))]
    for arguments, missing in ((["a"], "output"), (["--output=o"], "folders")):
        with pytest.raises(UserError, match=missing):
            call_with_arguments(command, "x", arguments)
