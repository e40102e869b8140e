"""Show how a file is read, warn of problems, and write a starting card."""

from argparse import ArgumentParser, Namespace

from heteromia.cli.shared import add_json_flag, add_table_flags, card_from, warn
from heteromia.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a table, or its .yaml card")
    add_table_flags(parser)
    parser.add_argument("--card", metavar="CARD.yaml", help="write a starting card here")
    add_json_flag(parser)


def execute(arguments: Namespace) -> None:
    from heteromia.datasets.inspection import describe, starting_card
    from heteromia.datasets.table import read_table
    from heteromia.files import strict_json, user_path
    from heteromia.store.folders import check_writable

    card = card_from(arguments.file, arguments)
    table = read_table(card)
    found = describe(table)
    if arguments.card:
        path = user_path(arguments.card).resolve()
        text = starting_card(table, card, path.parent)
        if path.exists():
            raise InputError(f"{arguments.card} exists already. Choose another name for the card.")
        check_writable(path.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    if arguments.json:
        print(strict_json(found))
        return
    from heteromia.names import counted, listed
    from heteromia.report import terminal
    from heteromia.report.document import SHOWN_ROWS, Bullets, Table

    rows = [
        [
            c["name"],
            c["kind"],
            f"{c['missing']:,}",
            f"mean {c['mean']:.6g}"
            if "mean" in c
            else c.get("reason") or listed(c.get("categories", []), 5),
        ]
        for c in found["columns"]
    ]
    facts = [*found["read_as"], counted(found["rows"], "row")]
    facts += [
        f"{kind}: {listed((f'{name} {n:,}' for name, n in found[kind].items()), 20)}"
        for kind in ("sites", "classes")
        if found[kind]
    ]
    hint = (
        f"Wrote {arguments.card}; run it with --data."
        if arguments.card
        else "Add --card NAME.yaml to write a starting card."
    )
    pages = [rows[start : start + SHOWN_ROWS] for start in range(0, len(rows), SHOWN_ROWS)]
    terminal.show(
        [
            Bullets(facts),
            *(
                Table("columns", "Columns", "", ["Name", "Kind", "Missing", "Values"], page)
                for page in pages
            ),
            hint,
        ]
    )
    warn(found["warnings"])
