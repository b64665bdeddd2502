BIN := .venv/bin
DEMO := build/demo

.PHONY: demo test lint setup

demo: setup
	$(BIN)/steadfence simulate --out $(DEMO) --overwrite
	$(BIN)/steadfence run $(DEMO)/fixes.csv --fences $(DEMO)/fences.geojson --out $(DEMO)/results --raw --overwrite
	@$(BIN)/python examples/compare_with_truth.py $(DEMO)/truth.csv $(DEMO)/results
	$(BIN)/steadfence report $(DEMO)/results --overwrite

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# To choose the interpreter for a new .venv: make setup PYTHON=python3.12
setup:
	@PYTHON='$(PYTHON)' sh scripts/setup.sh
