"""A function's signature and docstring as a command's options, with errors of one line."""

import inspect
import re
from argparse import ArgumentError
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from docstring_parser import parse
from jsonargparse import ArgumentParser

from cuorl_lightning.errors import UserError

# Lines in which jsonargparse explains how it tried each type of a union.
PARSER_DETAIL = re.compile(
    r"$|Does not validate|Subtypes:|Errors:|Expected a <class 'NoneType'>|Expected a path but|Problem with given"
    r"|Given value( type:|: (Namespace|NestedArg))"
)


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except ArgumentError as error:
        lines = (line.strip(" -") for line in str(error).splitlines())
        message = " ".join(dict.fromkeys(line for line in lines if not PARSER_DETAIL.match(line)))
        raise UserError(message.replace("Parser key", "Option").replace('"<unicode string>"', "the file")) from error


def call_with_arguments(function: Callable[..., None], command: str, arguments: list[str]) -> None:
    """Parameters without a default are positional, `*names` takes several, and a bool that is off is a flag."""
    summary = (inspect.getdoc(function) or "").split("\n\nArgs:")[0]
    parser = ArgumentParser(prog=f"cuorl {command}", description=summary, exit_on_error=False)
    parameters = inspect.signature(function).parameters.values()
    several = [p.name for p in parameters if p.kind is p.VAR_POSITIONAL]
    helps = {each.arg_name.strip("*"): each.description for each in parse(function.__doc__ or "").params}
    for parameter in parameters:
        name, options = parameter.name, {"type": parameter.annotation, "help": helps[parameter.name]}
        if name in several:
            parser.add_argument(name, **options, nargs="+")
        elif parameter.default is parameter.empty and parameter.kind is not parameter.KEYWORD_ONLY:
            parser.add_argument(name, **options)
        elif parameter.default is False:
            parser.add_argument(f"--{name}", action="store_true", help=helps[name])
        elif parameter.default is parameter.empty:
            parser.add_argument(f"--{name}", **options, required=True)
        else:
            parser.add_argument(f"--{name}", **options, default=parameter.default)
    with one_line_errors():
        values = parser.parse_args(arguments).as_dict()
    listed = [value for name in several for value in values.pop(name)]
    function(*listed, **values)
