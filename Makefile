# Each target makes the environment that it needs, from the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
OLDEST_SCIKIT_LEARN := 1.8.0
OLDEST_TESTS := (checks and not objective and not delta and not Adversarial) \
	or pipeline or (scorers and not adult) or model_selection

# pip compiles nothing ahead, so what is imported must be cached when it is.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs test-oldest test-install

demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py

test: .venv/ready
	$(BIN)/pytest -q -n 2 --dist loadgroup

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/ready
	$(BIN)/sphinx-build -q -W -b html docs docs/_build

test-oldest: .venv/ready
	$(BIN)/pip install -q --no-deps --upgrade --target build/oldest scikit-learn==$(OLDEST_SCIKIT_LEARN)
	PYTHONPATH=build/oldest $(BIN)/pytest -q -k "$(OLDEST_TESTS)" \
		tests/cluster/test_contract.py tests/metrics/test_scorers.py tests/model_selection

# The README's example, from a wheel and from git, away from the source.
test-install: .venv/ready
	rm -rf build/install build/lib
	$(BIN)/pip wheel -q --no-deps -w build/install .
	$(BIN)/pip install -q --no-deps --target build/install/wheel build/install/*.whl
	$(BIN)/pip install -q --no-deps --target build/install/git git+file://$(CURDIR)
	$(BIN)/python -m tests.snippets README.md build/install/wheel build/install/git

.venv/ready: EXTRA := dev
.venv-demo/ready: EXTRA := plot
%/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $*
	$*/bin/pip install -q --no-compile -c constraints.txt -e ".[$(EXTRA)]"
	touch $@
