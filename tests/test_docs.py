"""The docs' `sh` and `python` blocks run, in order. `console` blocks start servers or installs, and
are covered by test_service.py, test_faults.py and test_install.py.
"""

import doctest
import inspect
import re
import runpy
import shutil

import pytest
from manual import IN_AN_INSTALLED_COPY, follow, steps_of
from support import BIN, ROOT

import heteromia

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = sorted((ROOT / "tests/fixtures").glob("manual-*.md"))
WITH_COMMANDS = [
    page for page in (*PAGES, *RELEASED) if steps_of(page) and page.name not in IN_AN_INSTALLED_COPY
]


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_the_pages_commands_run(page, server, tmp_path):
    for folder in ("examples", "tests/fixtures"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    follow(page, BIN)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_no_table_has_two_columns_of_one_name(page):
    for header in re.findall(r"^ *\|(.*)\|\n *\|---", page.read_text(), re.MULTILINE):
        names = [name.strip() for name in header.split("|")]
        assert len(set(names)) == len(names), header


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(ROOT / "docs/reference.py")


def test_the_reference_page_is_whole_and_up_to_date(reference):
    page = (ROOT / "docs/reference.md").read_text()
    assert page == reference["page"](), "run `make reference`"
    assert sorted(reference["PUBLIC"]) == heteromia.__all__
    sections = page.split("\n## ")[1:]
    for thing, section in zip(reference["documented"]().values(), sections, strict=True):
        assert ">>> " in section
        if inspect.isfunction(thing):
            described = re.findall(r"^- (?:\\\*)*\*\*(\w+)\*\*", section, re.MULTILINE)
            assert described == [*inspect.signature(thing).parameters]
            assert "**Returns:**" in section


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_reference_pages_examples_give_what_they_show(server):
    shutil.copytree(ROOT / "tests/fixtures/c1ba55b/rounds", "rounds")
    text = (ROOT / "docs/reference.md").read_text().replace("\n```", "\n\n```")
    examples = doctest.DocTestParser().get_doctest(text, {}, "reference.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert (failed, attempted > 30) == (0, True)
