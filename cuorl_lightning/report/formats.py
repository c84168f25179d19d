"""Tables as Markdown, LaTeX and CSV. Each format escapes everything, so a name never turns into markup."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cuorl_lightning.report.records import Record
from cuorl_lightning.report.tables import Table

_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu pi rho sigma tau phi omega"
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or a row's first one would belong to the `\\` before it
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθκλμπρστφω", _GREEK.split(), strict=True)}
)


def as_markdown(tables: list[Table], notes: list[str]) -> str:
    parts = []
    for table in tables:
        rows = [[_markdown(text) for text in row] for row in (table.header, *table.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        parts += [f"## {table.title}", _markdown(table.caption), "\n".join(lines)]
    if notes:
        parts += ["## Notes", "\n".join(f"- {_markdown(note)}" for note in notes)]
    return "\n\n".join(parts) + "\n"


def as_links(pictures: Iterable[str]) -> str:
    return "".join(f"\n![{Path(name).stem}]({name})\n" for name in pictures)


def as_latex(tables: list[Table]) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        header, *rows = (" & ".join(text.translate(_LATEX) for text in row) for row in (table.header, *table.rows))
        lines += [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{table.title}. {table.caption.translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            rf"\toprule {header} \\ \midrule",
            *(rf"{row} \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)


def as_csv(records: list[Record]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for record in records for key in record), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _not_a_formula(value) for key, value in record.items()} for record in records)
    return text.getvalue()


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)  # an underscore within a word is safe


def _not_a_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
