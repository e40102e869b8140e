PYTHON ?= python3
BIN := .venv/bin
# Only the modules that are used get compiled, on their first import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run serve test test-slow lint reference pin

install: .venv/installed

# uv installs many times faster than pip. It does not read pip's settings, so pip is the fallback.
define install
	$(BIN)/uv pip install --quiet --python $(BIN)/python $(2) --constraint constraints.txt --editable $(1) \
		|| $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable $(1)
endef

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(call install,.)
	$(BIN)/python -m heteromia.cli.precompile
	touch $@

.venv/installed-dev: .venv/installed
	$(call install,'.[dev]',--compile-bytecode)
	touch $@

run: .venv/installed
	$(BIN)/heteromia run $(ARGS)

serve: .venv/installed
	$(BIN)/heteromia serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -m 'not slow' -n auto --maxprocesses 4 $(ARGS)

# Needs Chromium, pdflatex, git, and R with its package survival.
test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow -n 2 --dist loadfile $(ARGS)

# mypy and import-linter do not follow setuptools' package-dir, so they read a copy laid out as installed.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/staged && mkdir -p build/staged
	cp -R heteromia pyproject.toml build/staged/ && cp -R flows tasks data build/staged/heteromia/
	cd build/staged && ../../$(BIN)/mypy --cache-dir ../mypy -p heteromia
	cd build/staged && ../../$(BIN)/lint-imports --no-cache --no-logo

reference: .venv/installed-dev
	$(BIN)/python docs/reference.py > docs/reference.md

# Needs uv.
pin:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate --quiet --output-file constraints.txt
