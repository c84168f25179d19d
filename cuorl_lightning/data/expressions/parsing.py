"""One SQL expression, parsed by DuckDB and checked to compute on a table's cells and do nothing else."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from cuorl_lightning.data.formats import sql
from cuorl_lightning.data.origin import Origin, listing, nearest
from cuorl_lightning.data.pairing import plain
from cuorl_lightning.errors import UserError

Node = dict[str, Any]
Use = Literal["number", "text", "presence"]

_DEEPEST = 100
_SHIFTS = {"": 0, "next.": 1, "previous.": -1}
_CLASSES = ("COLUMN_REF", "CONSTANT", "FUNCTION", "OPERATOR", "COMPARISON", "CONJUNCTION", "CASE", "BETWEEN", "CAST")
_OF_NUMBERS = (
    *("+", "-", "*", "/", "//", "%", "^", "**", "&", "|", "abs", "sign", "sqrt", "cbrt", "pow", "power", "exp", "ln"),
    *("log", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "tanh", "pi", "radians", "degrees"),
    *("round", "floor", "ceil", "ceiling", "trunc", "least", "greatest", "if", "nullif"),
)
_OF_TEXT = (
    *("~~", "!~~", "~~*", "!~~*", "lower", "upper", "trim", "length", "contains", "starts_with", "ends_with"),
    *("regexp_matches", "regexp_full_match", "year", "month", "day", "hour", "minute", "isodow", "date_part"),
)
_TEXT_TYPES = ("varchar", "text", "string", "date", "time", "timestamp")
_QUOTING = "A column's name goes in double quotes, as in \"TI-101.PV\", and text in single quotes, as in 'AUTO'."


class Reference(NamedTuple):
    column: str
    shift: int  # in rows
    use: Use  # as a table's cells have no types, the expression around each name tells


@dataclass(frozen=True)
class Expression:
    text: str
    origin: Origin  # names the source and this expression
    tree: Node
    sql: str  # here and in the tree, a column's name is its place among the references
    references: tuple[Reference, ...]


def parse(text: str, role: str, names: Sequence[str], source: Origin) -> Expression:
    origin = Origin(f"{source.name}: in the {role} `{' '.join(text.split())[:120]}`")
    references: dict[Reference, int] = {}
    with sql.connect(reads=False) as database:

        def call(function: str, argument: str) -> Any:
            return database.execute(f"SELECT {function}(?)", [argument]).fetchall()[0][0]

        quoted = sql.identifier(text) if text in names else text  # YAML takes the quotes off a lone name
        try:
            parsed, bare = (json.loads(call("json_serialize_sql", f"SELECT {each}")) for each in (quoted, 1))
        except RecursionError:
            raise _too_deep(origin) from None
        tree = _only_expression(parsed, bare, origin)
        for node, use in list(_walk(tree, "number", 0, origin)):
            _check(node, names, origin)
            if node["class"] == "COLUMN_REF":
                reference = Reference(*_column(".".join(node["column_names"]), names, origin), use)
                node["column_names"] = [str(references.setdefault(reference, len(references)))]
        if not references:
            raise origin.error(f"no column is used. {_QUOTING}")
        rewritten = call("json_deserialize_sql", json.dumps(parsed)).removeprefix("SELECT ")
    return Expression(text, origin, tree, rewritten, tuple(references))


def operands(node: Any) -> list[Node]:
    """The expressions directly inside a node, in the order of writing."""
    parts = [part for key, part in node.items() if key != "type_expr"] if isinstance(node, dict) else node
    nested: list[Any] = [part for part in parts if isinstance(part, dict | list)]
    return [each for part in nested for each in ([part] if "class" in part else operands(part))]


def _only_expression(parsed: Node, bare: Node, origin: Origin) -> Node:
    if parsed["error"]:
        raise origin.error(f"{parsed['error_message'].splitlines()[0]}. {_QUOTING}")
    select, expected = (each["statements"][0]["node"] for each in (parsed, bare))
    clauses = [key for key in select if key not in ("select_list", "from_table") and select[key] != expected.get(key)]
    trees = select.get("select_list", [])
    if len(parsed["statements"]) > 1 or clauses or len(trees) != 1 or select["from_table"]["type"] != "EMPTY":
        raise origin.error("only one expression is allowed, and no other part of a query.")
    if trees[0].get("alias"):
        raise origin.error(f"syntax error at {trees[0]['alias']!r}. {_QUOTING}")
    return trees[0]


def _walk(node: Node, use: Use, depth: int, origin: Origin) -> Iterator[tuple[Node, Use]]:
    if depth > _DEEPEST:
        raise _too_deep(origin)
    yield node, use
    inner = _use_of_operands(node, use)
    for operand in operands(node):
        yield from _walk(operand, inner, depth + 1, origin)


def _use_of_operands(node: Node, use: Use) -> Use:
    if node["type"] in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"):
        return "presence"
    if node["type"] == "OPERATOR_COALESCE" and use == "text":
        return "presence"
    compares = node["class"] in ("COMPARISON", "BETWEEN", "OPERATOR") and any(map(_is_text, operands(node)))
    return "text" if compares or _is_cast_to_text(node) or node.get("function_name") in _OF_TEXT else "number"


def _is_text(node: Node) -> bool:
    """A number in quotes is still a number, or '9' would be above '10'."""
    if node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING":
        return not node["literal"].get("text", "").lstrip("-").replace(".", "", 1).isdigit()
    return _is_cast_to_text(node) or node.get("function_name") in ("lower", "upper", "trim")


def _is_cast_to_text(node: Node) -> bool:
    return node["class"] == "CAST" and node["type_expr"].get("type_name", "").lower() in _TEXT_TYPES


def _check(node: Node, names: Sequence[str], origin: Origin) -> None:
    if node["class"] not in _CLASSES:
        raise origin.error(f"a {node['class'].lower()} is not allowed; only cells, numbers, text and functions are.")
    if (function := node.get("function_name", "+").lower()) not in (known := (*_OF_NUMBERS, *_OF_TEXT)):
        worded = [name for name in known if name[0].isalpha()]
        raise origin.error(
            f"there is no function {function!r}.{nearest(function, worded)} The functions are {', '.join(worded)}."
        )
    if node.get("function_name") in _OF_NUMBERS or all(each["class"] == "CONSTANT" for each in operands(node)):
        for literal in (each["literal"] for each in operands(node) if each["class"] == "CONSTANT"):
            if literal["kind"] == "STRING" and literal.get("text") in names:
                raise origin.error(f"{literal['text']!r} is text here. {_QUOTING}")


def _column(written: str, names: Sequence[str], origin: Origin) -> tuple[str, int]:
    """A column that is itself called "next.x" goes before the next row's x."""
    for prefix, shift in _SHIFTS.items():
        name = written[len(prefix) :]
        same = [each for each in names if each == name] or [each for each in names if plain(each) == plain(name)]
        if written.lower().startswith(prefix) and same:
            return same[0], shift
    prefixes = _SHIFTS if written.lower().startswith(("next", "prev")) else [""]
    hint = nearest(written, [prefix + name for prefix in prefixes for name in names]) or f" {_QUOTING}"
    raise origin.error(f"there is no column {written!r}.{hint} The columns are {listing(names)}.")


def _too_deep(origin: Origin) -> UserError:
    return origin.error(f"operations are nested more than {_DEEPEST} deep, which is the limit.")
