"""Show how a file is read, warn of problems, and write a starting card."""

from typing import Annotated

from heteromia.cli.shared import (
    AtLeast,
    Drop,
    EncoderName,
    ImageColumns,
    Json,
    Label,
    Person,
    Read,
    Site,
    Text,
    TextColumns,
    argument,
    flag,
    read_settings,
    warn,
)
from heteromia.errors import InputError


def command(
    file: Annotated[str, argument("FILE", "A table, or its .yaml card.")],
    label: Label = None,
    at_least: AtLeast = None,
    site: Site = None,
    person: Person = None,
    drop: Drop = None,
    text: TextColumns = None,
    image: ImageColumns = None,
    encoder: EncoderName = None,
    read: Read = None,
    card: Annotated[Text, flag("CARD.yaml", "Write a starting card here.")] = None,
    json: Json = False,
) -> None:
    from heteromia.cli.progress import progress_bar
    from heteromia.datasets.card import card_for
    from heteromia.datasets.inspection import describe, starting_card
    from heteromia.datasets.table import read_table
    from heteromia.encoders.columns import with_encodings
    from heteromia.runtime.claims import check_writable
    from heteromia.runtime.files import strict_json, user_path

    given = card_for(
        file,
        label=label,
        at_least=at_least,
        site=site,
        person=person,
        drop=drop,
        text=text,
        image=image,
        encoder=encoder,
        read=read_settings(read),
    )
    table = read_table(given)
    with progress_bar("Reading the table"):
        found = describe(with_encodings(table, given))
    if card:
        path = user_path(card).resolve()
        content = starting_card(table, given, path.parent)
        if path.exists():
            raise InputError(f"{card} exists already. Choose another name for the card.")
        check_writable(path.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
    if json:
        print(strict_json(found))
        return
    from heteromia.names import counted, listed
    from heteromia.report.documents import terminal
    from heteromia.report.documents.document import Bullets, Table

    rows = [
        [
            c["name"],
            c["kind"],
            f"{c['missing']:,}",
            f"mean {c['mean']:.6g}"
            if "mean" in c
            else f"{c['numbers']:,} numbers ({c['encoder']})"
            if "encoder" in c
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
        f"Wrote {card}; run it with --data."
        if card
        else "Add --card NAME.yaml to write a starting card."
    )
    terminal.show([Bullets(facts)])
    terminal.show_whole(
        Table("columns", "Columns", "", ["Name", "Kind", "Missing", "Values"], rows)
    )
    terminal.show([hint])
    warn(found["warnings"])
