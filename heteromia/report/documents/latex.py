"""Tables for papers. They need the booktabs package, and nothing else."""

import re
from collections.abc import Sequence

from heteromia.names import printable
from heteromia.report.documents.document import Table

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # these would be read as arguments of the previous \\
    | {"–": "--", "−": "$-$", "×": r"$\times$", "≥": r"$\geq$", "≤": r"$\leq$"}
    | {"→": r"$\to$", "…": r"\ldots{}"}
    | {"ε": r"$\varepsilon$", "δ": r"$\delta$", "Γ": r"$\Gamma$"}
)


def escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def table(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    title = re.sub(r"^Table \d+: (.)", lambda found: found[1].upper(), table.title)  # LaTeX counts
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\footnotesize",
            rf"\caption{{{escape(title)}. {escape(table.caption)}}}",
            rf"\label{{tab:{table.key}}}",
            rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
            r"\toprule",
            line(table.header),
            r"\midrule",
            *map(line, table.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )
