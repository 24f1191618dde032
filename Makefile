# Each target makes the environment that it needs, from the versions in constraints.txt.
# The tests need onnxruntime, POT and harmonypy, which have no build for Python 3.15.
PYTHON ?= python$(shell cat .python-version)
NEWEST_PYTHON ?= python3.15
BIN := .venv/bin

# What other versions are tested on: most of the code, in about a minute with compiling.
QUICK := skfair tests/assignment/test_solver.py tests/data tests/datasets \
	tests/inspection/test_inspection.py tests/model_selection
SLOW := loaders or fetch_
# scikit-learn's own checks differ between its releases. One of each kind is enough.
OLDEST := tests/cluster/test_contract.py tests/metrics/test_scorers.py tests/export
OLDEST_SLOW := Adversarial or Fairoid or adult or postgres or duckdb or wide \
	or (test_contract and (delta or not (FairKMeans and (checks or pipeline))))

# pip compiles nothing ahead, so what is imported must be cached when it is.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint docs test-oldest test-newest test-install

demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py

test: .venv/ready
	$(BIN)/pytest -q -n 2 --dist loadgroup -m "not slow"

test-slow: .venv/ready
	$(BIN)/pytest -q -m slow

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/ready
	$(BIN)/sphinx-build -q -W -b html docs docs/_build

# The lowest declared versions, in front of .venv, which supplies torch and the test tools.
# Old releases use deprecated parts of each other, and would overwrite numba's cache.
test-oldest: .venv/ready build/oldest/ready
	PYTHONPATH=build/oldest NUMBA_CACHE_DIR=build/oldest/kernels \
		$(BIN)/pytest -q -W ignore::DeprecationWarning $(QUICK) $(OLDEST) \
		-k "not ($(SLOW) or $(OLDEST_SLOW))"

# The newest Python and the newest releases, without torch and onnxruntime.
test-newest: .venv-newest/ready
	.venv-newest/bin/pytest -q $(QUICK) --ignore skfair/nn -k "not ($(SLOW))"

# The README's example, from a wheel and from git, away from the source.
test-install: .venv/ready
	rm -rf build/install build/lib
	$(BIN)/pip wheel -q --no-deps -w build/install .
	$(BIN)/pip install -q --no-deps --target build/install/wheel build/install/*.whl
	$(BIN)/pip install -q --no-deps --target build/install/git git+file://$(CURDIR)
	NUMBA_DISABLE_JIT=1 $(BIN)/python -m tests.snippets README.md \
		build/install/wheel build/install/git

build/oldest/ready: pyproject.toml | .venv/ready
	rm -rf $(@D)
	$(BIN)/pip install -q --no-compile --only-binary :all: --target $(@D) \
		$$($(BIN)/python .ci/requirements.py lowest)
	touch $@

.venv-newest/ready: pyproject.toml
	$(NEWEST_PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install -q --no-compile --only-binary :all: \
		$$($(@D)/bin/python .ci/requirements.py) polars pytest
	touch $@

.venv/ready: EXTRA := dev
.venv-demo/ready: EXTRA := plot
.venv-demo/ready: PYTHON := python3
%/ready: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear $*
	$*/bin/pip install -q --no-compile -c constraints.txt -e ".[$(EXTRA)]"
	touch $@
