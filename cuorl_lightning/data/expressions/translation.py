"""DuckDB's parse tree as a tree of `spaces/formulas.py`, which a policy and its export compute without DuckDB."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from cuorl_lightning.data.expressions.parsing import Expression, Node, operands

Tree = tuple[Any, ...]

_ALIKE = ("abs", "sqrt", "exp", "ln", "log10", "sin", "cos", "pow", "least", "greatest", "if")


def _named(operator: str) -> Callable[..., Tree]:
    return lambda *trees: (operator, *trees)


def _chain(operator: str) -> Callable[..., Tree]:
    return lambda *trees: reduce(_named(operator), trees)


def _among(value: Tree, *choices: Tree) -> Tree:
    return ("greatest", *(("=", value, choice) for choice in choices))


def _case(first: Tree, *rest: Tree) -> Tree:
    return ("if", first, rest[0], _case(*rest[1:])) if rest else first


# By a function's name, or else by a node's type.
_RULES: dict[str, Callable[..., Tree]] = {
    **{name: _named(name) for name in (*_ALIKE, "*", "/")},
    **dict.fromkeys(("^", "**", "power"), _named("pow")),
    "+": _chain("+"),
    "-": lambda *trees: ("-" if len(trees) == 2 else "negate", *trees),
    "pi": lambda: ("number", math.pi),
    "COMPARE_LESSTHAN": _named("<"),
    "COMPARE_LESSTHANOREQUALTO": _named("<="),
    "COMPARE_GREATERTHAN": lambda a, b: ("<", b, a),
    "COMPARE_GREATERTHANOREQUALTO": lambda a, b: ("<=", b, a),
    "COMPARE_EQUAL": _named("="),
    "COMPARE_NOTEQUAL": lambda a, b: ("not", ("=", a, b)),
    "COMPARE_BETWEEN": lambda value, low, high: ("and", ("<=", low, value), ("<=", value, high)),
    "COMPARE_IN": _among,
    "COMPARE_NOT_IN": lambda *trees: ("not", _among(*trees)),
    "OPERATOR_NOT": _named("not"),
    "CONJUNCTION_AND": _chain("and"),
    "CONJUNCTION_OR": _chain("or"),
    "CASE_EXPR": _case,
}


def translate(expression: Expression, inputs: Sequence[tuple[str, int]]) -> Tree:
    """`inputs` are the cells that it may use, each as a column and a shift in rows."""

    def refusal(what: str) -> Exception:
        return expression.origin.error(
            f"an exported policy cannot compute {what}. It takes this row's numbers, with arithmetic, comparisons, "
            f"CASE with an ELSE, and {', '.join(_ALIKE)}. For earlier rows, set history."
        )

    def tree(node: Node) -> Tree:
        if node["class"] == "COLUMN_REF":
            column, shift, use = expression.references[int(node["column_names"][0])]
            if (column, shift) not in inputs or use != "number":
                raise refusal(f"with {column!r} {'of another row' if shift else 'as anything but a number'}")
            return ("column", inputs.index((column, shift)))
        if node["class"] == "CONSTANT":
            kind, text = node["literal"]["kind"], node["literal"].get("text", "")
            if kind not in ("INTEGER", "NUMERIC", "BOOLEAN"):
                raise refusal("with text or NULL")
            return ("number", float(text == "true" if kind == "BOOLEAN" else text))
        if node["class"] == "CAST" and _keeps_value(node):
            return tree(node["child"])
        if (name := node.get("function_name", "").lower() or node["type"]) not in _RULES:
            raise refusal(repr(name.removeprefix("OPERATOR_").lower()))
        return _RULES[name](*map(tree, operands(node)))

    return tree(expression.tree)


def _keeps_value(cast: Node) -> bool:
    """To a whole number, only a truth value is not rounded."""
    is_truth = cast["child"]["class"] in ("COMPARISON", "CONJUNCTION", "BETWEEN", "OPERATOR")
    return cast["type_expr"].get("type_name", "").lower() in ("double", "float", *(("int", "integer") * is_truth))
