PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-torch lint

demo: .venv/product
	$(BIN)/python examples/courses.py

test: .venv/dev
	$(BIN)/python -m pytest -n 2 --dist loadfile

test-torch: .venv/torch/installed
	.venv/torch/bin/python -m mypy
	.venv/torch/bin/python -m pytest tests/test_torch.py "tests/test_manual.py::test_page[weights.md]"

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/product

# Torch has an environment of its own, on top of the first, so that `make test` shows that nothing else needs it.
SITE = -c "import sysconfig; print(sysconfig.get_path('purelib'))"
.venv/torch/installed: .venv/dev
	$(BIN)/python -m venv .venv/torch
	$(BIN)/python $(SITE) > "$$(.venv/torch/bin/python $(SITE))/dev.pth"
	.venv/torch/bin/python -m pip install --quiet torch==2.13.0 --editable ".[torch]"
	touch $@
