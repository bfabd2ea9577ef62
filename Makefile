# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt
RUN := $(or $(RUN),runs/train-$(shell date +%Y%m%d-%H%M%S))

.PHONY: train test floors floors-short adapters firefox webkit jax windows cluster lint lint-js lint-workflow docs bench bench-learners baselines examples leaderboard expert

train: .venv/has-train
	$(BIN)/python train.py --out $(RUN) $(FLAGS)
	$(BIN)/python evaluate.py $(RUN) --against random --against greedy --against heuristic

test: .venv/has-dev
	$(MAKE) --jobs 2 lint adapters
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

adapters: .venv-adapters/has-libraries
	.venv-adapters/bin/python -m pytest --quiet tests/adapters tests/test_release.py \
		-k 'not test_release or manuals_names'

# The lowest version of each library that pyproject.toml allows. Some need Python 3.11 or 3.12.
floors: .venv-floors/has-libraries
	.venv-floors/bin/pytest --quiet tests/test_release.py tests/test_formats.py tests/env/test_jax.py

# The same with no extras, and only enough games to compile the rules and the expert.
floors-short: .venv-floors-short/has-libraries
	.venv-floors-short/bin/pytest --quiet tests/test_release.py -k '(gave and not baselines) or expert-v2'

# A whole game at the browser table. It needs firefox-esr or firefox on the PATH.
firefox: .venv/has-dev
	$(BIN)/pytest --quiet tests/agents/apps/browser/in_firefox.py

# The same by taps, at a phone's size. It needs Debian's webkit2gtk-driver, xvfb and xauth.
webkit: .venv/has-dev
	xvfb-run --auto-servernum $(BIN)/pytest --quiet tests/agents/apps/browser/in_webkit.py

# The tests of fantan_env.jax, fully compiled. `make test` runs them with little optimisation.
jax: .venv/has-dev
	$(BIN)/pytest --quiet tests/env/in_jax.py

# The tests that need no torch, Ray or browser, on Windows' Python under Wine. See docs/operations.md.
windows:
	PYTHON=$(PYTHON) .ci/wine -m pytest --quiet $(FLAGS)

# Ray and torchrun across two hosts, made of namespaces. It needs Linux, root and iproute2.
cluster: .venv-adapters/has-libraries
	.venv-adapters/bin/python -m pytest --verbose tests/on_two_hosts.py

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Apart from lint, since only this needs Node.js.
lint-js:
	npx --yes @biomejs/biome@2.6.11 ci --error-on-warnings

# It needs micromamba.
lint-workflow: .venv-actionlint/bin/actionlint
	$<

docs: .venv/has-dev
	$(BIN)/python docs/write_reference.py

bench: .venv/has-bench
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/jax_speed.py
	$(BIN)/python benchmarks/savings.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/serving.py
	$(BIN)/python benchmarks/contest.py
	$(BIN)/python benchmarks/exact.py
	$(BIN)/python benchmarks/two_minutes.py

# Stock algorithms and the examples, on three seeds each.
bench-learners: .venv-adapters/has-libraries
	.venv-adapters/bin/python benchmarks/stock_learners.py $(FLAGS)

# The figures of docs/baselines.md, in a little over an hour on two cores.
baselines: .venv/has-train
	$(BIN)/python benchmarks/baselines.py $(FLAGS)

examples: .venv-adapters/has-libraries
	.venv-adapters/bin/python examples/run_all.py $(FLAGS)

leaderboard: .venv/has-openspiel
	mkdir -p results
	$(BIN)/python evaluate.py --suite random greedy heuristic expert search \
		fantan_agents.openspiel:ISMCTS --workers 2 --json results/suite.json --html results/suite.html

# `start` comes first, since other recipes begin from it.
expert: .venv/has-train
	for game in start 2p 3p 4p 5p 6p 7p 8p fines series sevens badam_satti cinquillo mini; do \
		$(BIN)/python train.py --config recipes/expert-v2/$$game.toml \
			--out runs/expert-v2-$$game || exit; \
	done
	for game in mini12 mini14 mini15; do \
		$(BIN)/python train.py --config recipes/baselines/$$game-mmd.toml \
			--out runs/expert-v2-$$game || exit; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv-actionlint/bin/actionlint:
	micromamba create --quiet --yes --prefix ./.venv-actionlint --override-channels \
		--channel conda-forge actionlint

# RLlib pins an older Gymnasium, so the other libraries go in an environment that lies over .venv.
.venv-adapters/has-libraries: examples/requirements.txt .venv/has-dev
	$(PYTHON) -m venv .venv-adapters
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
		> "$$(echo .venv-adapters/lib/python*/site-packages)/over.pth"
	.venv-adapters/bin/pip install --quiet --disable-pip-version-check --no-compile \
		--no-warn-conflicts --requirement examples/requirements.txt
	touch $@

.venv-floors/has-libraries: EXTRAS = [jax,llm,openspiel,ray,render,textarena,train,web]
.venv-floors/has-libraries .venv-floors-short/has-libraries: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt hypothesis pytest uv
	$(@D)/bin/uv pip install --quiet --python $(@D) --resolution lowest-direct --editable ".$(EXTRAS)"
	touch $@

.PRECIOUS: .venv/has-%
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing the $* extra into .venv"
	$(INSTALL) --editable ".[$*]"
	touch $@
