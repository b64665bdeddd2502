BIN := .venv/bin
DEMO := build/demo
# Two hours of stays in the same town, which end when the default fleet does.
STAYS := --kind sleeper --kind mover --kind indoor --kind stale --devices 8 --edge-share 0 \
	--interval-s 15 --interval-s 30 --minutes 120 --stay-hours 1 --start 2024-05-06T06:15Z

# Two workers. tests/conftest.py makes the groups, and puts the longest first.
# The tests start hundreds of processes: none should compile the project again, or start a pool of threads.
PYTEST := env -u PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder

.PHONY: live demo quick test lint setup install

demo: setup
	$(BIN)/steadfence simulate --out $(DEMO) --overwrite
	$(BIN)/steadfence simulate --out $(DEMO)/stays --overwrite $(STAYS)
	$(BIN)/steadfence run $(DEMO)/fixes.csv $(DEMO)/stays/fixes.csv --fences $(DEMO)/fences.geojson --out $(DEMO)/results --raw --overwrite
	@$(BIN)/python examples/compare_with_truth.py $(DEMO)/truth.csv $(DEMO)/stays/truth.csv $(DEMO)/results
	$(BIN)/steadfence report $(DEMO)/results --overwrite

live: setup
	exec $(BIN)/steadfence up --demo

# It does not wait for the compiler. After an edit to the logic, the source runs as it is.
quick: install
	$(PYTEST) --hypothesis-profile quick -m 'not (flink or cluster or browser or slow)'

test: setup
	$(PYTEST)
	STEADFENCE_UNCOMPILED=1 $(PYTEST) -m uncompiled

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: install
	@$(BIN)/python -m building.compiling

# To choose the interpreter for a new .venv: make setup PYTHON=python3.12
install:
	@PYTHON='$(PYTHON)' sh scripts/setup.sh
