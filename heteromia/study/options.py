"""What can be asked of a study. Each option is declared here, once, with its help.

The flags of `run`, and the fields of the benchmark and own-dataset forms, are made from these
lists. `Study` and `Card` check the values. This imports nothing heavy, so that --help is quick.
"""

from heteromia.options import AUTO, COMPARE, READ, RUNS_FOLDER, Option, field_only
from heteromia.study.presets import PRESETS

_AS_THE_PRESET = "Empty: as the preset says."

TABLE = {
    "data": Option(
        "path",
        "Table or card",
        "FILE",
        "Your own table, or its .yaml card.",
        "Or write heart or students. With no table, column or note at all: a demonstration, on "
        "Heart.",
    ),
    "label": Option(
        "text",
        "Label column",
        "COL",
        "The column that the model predicts.",
        "A card names its own.",
    ),
    "at_least": Option(
        "number",
        "Cut the label at",
        "N",
        "Cut a numeric label in two: below this number, and at least it.",
    ),
    "site": Option(
        "text",
        "Site column",
        "COL",
        "The column that says where a row comes from.",
        "Empty: the uniform split only.",
    ),
    "target": Option("text", "Target site", "SITE", "The site under attack, if not the largest."),
    "attacker": Option(
        "sites", "Attacker's site", "SITE", "The attacker's site, if not the next largest."
    ),
    "third_party": Option(
        "sites",
        "Third party's site",
        "SITE",
        "The site of other non-members, if not the next after that.",
    ),
    "person": Option(
        "text",
        "Person column",
        "COL",
        "The column that says whose row it is, if one person can have several.",
    ),
    "drop": Option("columns", "Columns to drop", "COL", "A column to leave out."),
    "numeric": field_only("columns", "Numeric columns", "To keep or read as numbers."),
    "categorical": field_only("columns", "Categorical columns", "To keep or read as categories."),
    "text": Option("columns", "Text columns", "COL", "A column of text."),
    "image": Option("columns", "Image columns", "COL", "A column of images' paths."),
    "encoder": Option(
        "text",
        "Encoder",
        "NAME",
        "For those: an ONNX model's folder, or its Hugging Face name, to download.",
        "Empty: hashed words, and thumbnails.",
    ),
    "read": READ,
    "sha256": field_only(
        "text", "SHA-256", "Of the table. Needed if it is given as an http(s) address."
    ),
}
"""These describe a table, and make its card."""

STUDY = {
    "preset": Option(
        "text",
        "Preset",
        "NAME",
        "default: ten seeds and six attacks, fit to quote. quick: a first look, which can "
        "understate leakage. paper: the authors' network. full: every open question.",
        "auto: the study file's, or else default. What a study file sets differently from its own "
        "preset stays.",
        choices=(AUTO, *PRESETS),
    ),
    "models": Option(
        "calls",
        "Models",
        "KIND|pkg.module:Name",
        "federated, central, logistic, forest, boosting, or an import path such as "
        "xgboost:XGBClassifier(max_depth=3), whose code is then run.",
        _AS_THE_PRESET,
        flag="--model",
    ),
    "each_target": Option(
        "switch", "Each site as target", "", "One federation of all sites, each attacked in turn."
    ),
    "all_roles": Option(
        "switch", "All roles", "", "Every order of the sites as target, attacker and third party."
    ),
    "largest": Option("whole", "Largest sites", "N", "Keep only this many sites.", "0: all."),
    "seeds": Option(
        "whole", "Seeds", "N", "How often each cell is repeated.", "0: as the preset says."
    ),
    "attacks": Option(
        "names", "Attacks", "A,B", "Such as nasr, loss, lira, rmia and insider.", _AS_THE_PRESET
    ),
    "ratios": Option(
        "names",
        "Third-party shares",
        "0,0.5,1",
        "Shares of third-party non-members, from 0 to 1, with commas.",
        _AS_THE_PRESET,
    ),
    "leakage_limit": Option(
        "real",
        "Leakage limit",
        "AUC",
        "The run fails if any attack's membership AUC is above this.",
        "0: no limit.",
    ),
    "strict_limit": Option(
        "real",
        "Strict limit",
        "AUC",
        "An AUC, such as 0.6. The run fails unless each class and attacked site is surely under "
        "it.",
        "0: no decision.",
    ),
    "sharing": Option(
        "text",
        "Sharing",
        "file|answers",
        "What leaves the building. file: a model's file is attacked too. answers: the model stays "
        "behind a service. By default as a study file says, or else the file.",
        choices=(AUTO, "file", "answers"),
    ),
    "by": Option(
        "columns", "Group by", "COL", "A column to break leakage down by, besides class and site."
    ),
    "note": Option(
        "text", "Note", "TEXT", "Free text for the page to sign, such as the project and who asked."
    ),
}
"""These are keys of a `Study`."""

RUNNING = {
    "compare_with_previous": COMPARE,
    "runs_folder": RUNS_FOLDER,
    "workers": Option("whole", "Workers", "N", "Processes; 0 means one for each core."),
    "dask": Option(
        "text", "Dask scheduler", "ADDRESS", "Compute on this Dask scheduler's cluster."
    ),
}
"""These say how it is run, and change no result."""
