"""Count how many users can be picked out of a history by their features alone."""

from argparse import ArgumentParser, Namespace

from heteromia.cli.shared import add_json_flag, add_read_flag, read_settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "history",
        metavar="HISTORY",
        help="a long table (user, feature, optional weight), a wide one, or a SciPy .npz",
    )
    parser.add_argument(
        "target",
        nargs="?",
        metavar="TARGET",
        help="later data of the same users, and perhaps new ones",
    )
    parser.add_argument("--k", default="1,10", metavar="1,10", help="sizes of the candidate list")
    parser.add_argument(
        "--metric",
        default="hamming",
        metavar="NAME",
        help="hamming (default), l1, l2, lp, cosine or js",
    )
    parser.add_argument(
        "--order", type=float, default=3.0, metavar="P", help="the p of --metric lp (default: 3)"
    )
    parser.add_argument(
        "--keep",
        type=float,
        metavar="P",
        help="noise: each of a user's features is seen with this probability",
    )
    parser.add_argument(
        "--retain",
        type=float,
        metavar="P",
        help="the paper's noise: each bit stays with this probability",
    )
    parser.add_argument(
        "--weights", default="uniform", metavar="NAME", help="uniform (default) or idf"
    )
    parser.add_argument(
        "--layout",
        default="auto",
        metavar="NAME",
        help="long or wide, if the column names do not say",
    )
    parser.add_argument(
        "--draws", type=int, default=5, metavar="N", help="noisy views of each user (default: 5)"
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of the noise (default: 0)"
    )
    parser.add_argument(
        "--attack-accuracy",
        type=float,
        metavar="A",
        help="an attack's rate at the smallest K, from 0 to 1, to compare",
    )
    for flag, does in (("--drop", "leave a column out"), ("--include", "use a date or identifier")):
        parser.add_argument(
            flag, action="append", default=[], metavar="COL", help=f"{does}; may be repeated"
        )
    parser.add_argument("--out", metavar="DIR", help="write a report and per-user results here")
    add_read_flag(parser)
    add_json_flag(parser)


def execute(arguments: Namespace) -> None:
    from heteromia.fdi.analysis import inferability
    from heteromia.files import strict_json
    from heteromia.reading.options import Source
    from heteromia.report import terminal
    from heteromia.report.fdi_report import fdi_document, write_fdi_files
    from heteromia.report.folder import write_report
    from heteromia.settings import parse_list
    from heteromia.store.folders import adding_to, require_empty

    folder = require_empty(arguments.out) if arguments.out else None
    history, target = (
        Source.parse({"path": path, "read": read_settings(arguments)}) if path else None
        for path in (arguments.history, arguments.target)
    )
    names = (
        "metric",
        "order",
        "keep",
        "retain",
        "weights",
        "layout",
        "draws",
        "seed",
        "attack_accuracy",
        "drop",
        "include",
    )
    result = inferability(
        history,
        target,
        k=parse_list(arguments.k) or [],
        **{name: getattr(arguments, name) for name in names},
    )
    document = fdi_document(result)
    if folder:
        with adding_to(folder) as draft:
            write_fdi_files(result, draft)
            write_report(document, draft)
    if arguments.json:
        print(strict_json(result.to_dict()))
    else:
        terminal.show([document.subtitle, *document.sections[0].blocks])
