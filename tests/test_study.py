import subprocess
import sys

import pytest
import yaml
from support import ROOT

import heteromia
from heteromia.cli import COMMANDS
from heteromia.errors import InputError
from heteromia.study.definition import Study, load_study


def test_flags_go_before_the_file_and_the_file_before_its_preset(tmp_path):
    (tmp_path / "s.yaml").write_text("preset: quick\nseeds: 7\nratios: 0.5\ndatasets: card.yaml")
    study = load_study(tmp_path / "s.yaml", ratios=["1"], attacks=None)
    assert (study.name, study.seeds, study.ratios, study.models[0].rounds) == ("s", 7, [1], 30)
    assert study.datasets == [str(tmp_path / "card.yaml")]


@pytest.mark.parametrize("preset", ["quick", "default", "paper", "full"])
def test_a_stored_study_reads_back_the_same(tmp_path, preset):
    study = Study(preset=preset)
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(study.model_dump(mode="json")))
    assert load_study(tmp_path / "s.yaml") == study


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seedz: 3", "Did you mean 'seeds'"),
        ("models: {epsilom: 3}", "Did you mean 'epsilon'"),
        ("attacks: [rmai]", "Did you mean 'rmia'"),
        ("splits: dial:2", "from 0 to 1"),
        ("splits: attribute:aeg\ndatasets: heart", "Did you mean 'age'"),
        ("ratios: [50]\nseeds: 0", "less than or equal to 1, not '50'. seeds"),
        ("reference_models: 1", "at least 2"),
        ("seeds: 50000", "limit of 100,000 cells"),
        ("seeds: 1\nseeds: 2", "line 2 is not valid YAML"),
        ("datasets: students\nratios: 1", "no third site"),
        ("format: 2", "format"),
    ],
)
def test_a_bad_study_exits_2_with_its_cause(cli, tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    status, _, err = cli("run", tmp_path / "s.yaml")
    assert (status, err.count("\n")) == (2, 1)
    assert message in err


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples/studies").iterdir()), ids=lambda p: p.stem
)
def test_a_dry_run_lists_each_example(cli, example):
    status, out, _ = cli("run", example, "--dry-run")
    assert status == 0
    assert out.endswith("cells.\n")


def test_a_dry_run_counts_the_default_study(cli):
    assert "4 settings × 10 seeds: 40 target models, 120 cells." in cli("run", "--dry-run")[1]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    status, out, _ = cli(command, "-h")
    assert (status, out.split()[1:3]) == (0, ["heteromia", command])


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "import heteromia.cli; heteromia.cli.main([])",
            ["numpy", "pandas", "pydantic", "prefect"],
        ),
        (
            "import heteromia as h; h.audit, h.heterogeneity, h.inferability, h.load_run, h.Study",
            ["prefect", "great_expectations"],
        ),
    ],
)
@pytest.mark.slow
def test_heavy_packages_load_only_when_needed(code, unwanted):
    check = f"{code}; import sys; assert not set({unwanted}) & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)


def test_serving_beyond_loopback_needs_an_auth_string(cli, monkeypatch):
    monkeypatch.delenv("PREFECT_SERVER_API_AUTH_STRING", raising=False)
    status, _, err = cli("serve", "--host", "0.0.0.0")
    assert status == 2
    assert "PREFECT_SERVER_API_AUTH_STRING" in err


def test_half_a_run_is_not_a_run(tmp_path):
    with pytest.raises(InputError, match="not a finished run"):
        heteromia.load_run(tmp_path)


def test_one_role_given_leaves_the_cards_other_roles(cli):
    out = cli("run", "--data", "heart", "--third-party", "hu", "--dry-run")[1]
    assert "target VA, attacker CH, third party HU" in out


def test_another_preset_applies_to_a_study_object_but_for_its_own_keys():
    study = Study(permutations=29).with_settings({"preset": "quick"})
    assert (study.seeds, study.models[0].rounds, study.permutations) == (3, 30, 29)
