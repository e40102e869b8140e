"""What the last release's manual promises. A change to it needs its step in the changelog."""

import inspect
from importlib import import_module
from importlib.metadata import entry_points

import pytest

import heteromia

FUNCTIONS = {
    "heteromia:run": "study=None * data=None label=None site=None drop=None out=None "
    "overwrite=False workers=0 dask='' cache=True",
    "heteromia:audit": "estimator X_members y_members X_non_members y_non_members * "
    "reference_models seed=0 sites_members=None sites_non_members=None workers=0 out=None",
    "heteromia:heterogeneity": "data * label=None site=None drop=None metric='wasserstein' "
    "standardise=True permutations=199",
    "heteromia:inferability": "history target=None * k=(1,10) metric='hamming' order=3.0 keep=None "
    "retain=None weights='uniform' layout='auto' draws=5 attack_accuracy=None seed=0",
    "heteromia:load_run": "folder",
    "heteromia:audit_updates": "rounds gradients X_members y_members X_non_members y_non_members "
    "* seed=0 limit=None out=None",
    "heteromia.flower:Recorder": "strategy folder",
    "heteromia.flower:load_rounds": "folder",
    "heteromia.flower:load_replies": "folder",
    "heteromia:release": "estimator X_members y_members X_non_members y_non_members * limit "
    "max_loss out=None",
    "heteromia:compare": "before after",
    "heteromia.attacks.protocol:Attack": "name threat_model needs score",
    "heteromia.attacks.protocol:View": "features labels own known known_is_member",
    "heteromia.attacks.protocol:checked_scores": "attack view rng",
    "heteromia.fdi.ranking:candidates": "ranker targets k threads=0",
    "heteromia.fdi.ranking:closer_of_two": "pair targets retain",
    "heteromia.fdi.ranking:Ranker": "history metric * order=1.0 reverse=False",
    "heteromia.errors:RunFailed": "message folder=None",
    "heteromia.errors:match_name": "kind name valid",
    "heteromia.errors:unknown_name": "kind name valid",
}
# A server's stored deployments and schedules have these entry points and parameters.
STUDY_FIELDS = (
    "preset seeds attacks ratios leakage_limit compare_with_previous runs_folder workers dask "
    "models strict_limit by each_target largest note sharing"
)
AUDIT_FIELDS = (
    "model members non_members label event train site person drop by limit sharing min_count "
    "secret note attacks reference_models seed trust read workers dask no_cache name runs_folder"
)
FORMS = {
    "forms:benchmark_flow": f"{STUDY_FIELDS} datasets study_file",
    "forms:own_dataset_flow": f"{STUDY_FIELDS} data label site target attacker third_party drop "
    "at_least person name numeric categorical read sha256",
    "audit:audit_flow": f"{AUDIT_FIELDS} predictions compare_with_previous",
    "release:release_flow": f"{AUDIT_FIELDS} max_loss",
    "fdi:fdi_flow": "history target k metric noise probability runs_folder weights drop include "
    "bound_with_target layout read population attack_accuracy user feature weight",
}
TABLE = "label at-least site drop read"
FLAGS = {
    "run": f"{TABLE} preset seeds attacks ratios leakage-limit data target attacker third-party "
    "out overwrite workers dask no-cache dry-run",
    "inspect": f"{TABLE} card json",
    "heterogeneity": f"{TABLE} metric raw permutations json",
    "fdi": "k metric order keep retain weights layout draws seed attack-accuracy out read json "
    "redraw population",
    "audit": "out read json",
    "compare": "help",
    "report": "help",
    "serve": "port host cron study",
    "cache": "prune",
}
KEYS = {
    "Study": "format name preset datasets splits roles all_roles ratios seeds models attacks "
    "knowledge reference_models distances permutations fdi leakage_limit variations",
    "Variation": "datasets splits roles all_roles ratios models attacks",
    "Model": "kind features hidden rounds local_epochs batch_size learning_rate strategy "
    "proximal_mu server_learning_rate weight_decay epsilon delta clip_norm observed_rounds",
    "BenchmarkFdi": "enabled k retain retain_sweep redraw",
    "Card": "format name description credit licence source read label site roles drop columns "
    "sites classes",
    "Source": "path sha256 site read",
    "ReadOptions": "separator decimal encoding sheet member header_row names missing",
    "Column": "kind min max categories missing max_missing case_sensitive",
    "Label": "column at_least names merge",
    "Roles": "target attacker third_party other_clients",
}


@pytest.mark.parametrize("path", FUNCTIONS)
def test_functions_keep_their_arguments_and_defaults(path):
    module, name = path.split(":")
    now = inspect.signature(getattr(import_module(module), name)).parameters
    in_order = [word.split("=")[0] for word in FUNCTIONS[path].partition("*")[0].split()]
    assert list(now)[: len(in_order)] == in_order
    promised = dict(word.partition("=")[::2] for word in FUNCTIONS[path].replace("*", "").split())
    for argument, default in promised.items():
        assert default in ("", repr(now.get(argument).default).replace(" ", "")), argument
    added = [each for each in now.values() if each.name not in promised]
    assert all(each.default is not each.empty or each.kind is each.VAR_KEYWORD for each in added)


@pytest.mark.parametrize("path", FORMS)
def test_forms_keep_their_parameters(path):
    module, name = path.split(":")
    flow = getattr(import_module(f"heteromia.flows.{module}"), name)
    assert {*FORMS[path].split()} <= {*flow.parameters.properties}


@pytest.mark.parametrize("command", FLAGS)
def test_commands_keep_their_flags(cli, command):
    assert {f"--{flag}" for flag in FLAGS[command].split()} <= {*cli(command, "--help")[1].split()}


def test_studies_and_cards_keep_their_keys():
    schema = heteromia.Study.model_json_schema()
    for name, keys in KEYS.items():
        assert {*keys.split()} <= {*schema["$defs"].get(name, schema)["properties"]}, name


def test_names_errors_and_the_command_stay():
    from heteromia.errors import InputError, OverLimit, RunFailed, Skip

    assert {"Study", "audit", "heterogeneity", "inferability", "load_run", "run"} <= {
        *dir(heteromia)
    }
    bases = [kind.__base__ for kind in (InputError, RunFailed, OverLimit, Skip)]
    assert bases == [ValueError, RuntimeError, RunFailed, Exception]
    assert entry_points(group="console_scripts")["heteromia"].value == "heteromia.cli:main"


@pytest.mark.parametrize(
    ("words", "status"),
    [("", 0), ("--version", 0), ("rnu", 2), ("run --seeds x", 2), ("run --nope", 2), ("report", 2)],
)
def test_exit_statuses(cli, words, status):
    found, out, err = cli(*words.split())
    assert (found, bool(out), err.count("\n")) == (status, status == 0, status // 2)
