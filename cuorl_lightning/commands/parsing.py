"""A function's signature and docstring as a command's options, with errors of one line."""

import inspect
import re
from argparse import ArgumentError
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jsonargparse import ArgumentParser, get_loader, set_loader
from yaml import YAMLError

from cuorl_lightning.config.document import check_limits
from cuorl_lightning.errors import UserError

# Lines in which jsonargparse explains how it tried each type of a union.
PARSER_DETAIL = re.compile(
    r"$|Does not validate|Subtypes:|Errors:|Expected a <class 'NoneType'>|Expected a path but|Problem with given"
    r"|Given value( type:|: (Namespace|NestedArg))"
)


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Also holds to our limits the files that jsonargparse opens itself, as for `--model file.yaml`."""
    load = get_loader("yaml")

    def load_within_limits(text: str) -> Any:
        check_limits(text)
        return load(text)

    set_loader("yaml", load_within_limits, (YAMLError,))
    try:
        yield
    except ArgumentError as error:
        lines = (line.strip(" -") for line in str(error).splitlines())
        message = " ".join(dict.fromkeys(line for line in lines if not PARSER_DETAIL.match(line)))
        raise UserError(message.replace("Parser key", "Option").replace('"<unicode string>"', "the file")) from error
    finally:
        set_loader("yaml", load, (YAMLError,))


class _Parser(ArgumentParser):
    def add_argument(self, *names: Any, **options: Any) -> Any:
        if options.get("default") is False:  # jsonargparse would want `--json true`
            options = {"action": "store_true", "help": options.get("help")}
        return super().add_argument(*names, **options)


def call_with_arguments(function: Callable[..., None], command: str, arguments: list[str]) -> None:
    """Parameters without a default are positional, `*names` takes several, and a bool that is off is a flag."""
    summary = (inspect.getdoc(function) or "").split("\n\nArgs:")[0]
    parser = _Parser(prog=f"cuorl {command}", description=summary, exit_on_error=False)
    parser.add_function_arguments(function, as_group=False, as_positional=True)
    if several := inspect.getfullargspec(function).varargs:  # which jsonargparse leaves out
        parser.add_argument(several, type=function.__annotations__[several], nargs="+", help="One or more.")
    arguments = [re.sub(r"^--data\.", "--", word) for word in arguments]  # as `fit` spells them
    with one_line_errors():
        values = parser.parse_args(arguments).as_dict()
    function(*(values.pop(several) if several else ()), **values)
