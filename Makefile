PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint image

demo: image
	$(BIN)/mergen-sandbox demo

test: image
	$(BIN)/pytest --numprocesses=2

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict mergen_sandbox
	$(BIN)/lint-imports

# BASE=debian, or the name of an image, picks the base outright.
image: .venv/ready
	@scripts/build-image $(BIN)/mergen-sandbox $(BASE)

.venv/ready: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@
