PYTHON ?= python3
BIN := .venv/bin
DEMO := runs/demo
LOWEST := runs/lowest
# Where the system allows it, whatever starts Ray runs with loopback as its only network.
ISOLATED = $(shell scripts/loopback true 2>/dev/null && echo scripts/loopback)

.PHONY: install demo watch-demo test test-lowest lint pins

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check $$(grep '^torch==' constraints.txt)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	rm -rf $(DEMO) && mkdir -p $(DEMO)
	$(BIN)/python -c 'from offbeat.corpus.example import web_service; web_service().to_csv("$(DEMO)/service.csv", index=False)'
	$(ISOLATED) $(BIN)/offbeat corpus --synthetic 500 --out $(DEMO)/corpus
	$(ISOLATED) $(BIN)/offbeat pretrain --corpus $(DEMO)/corpus --workers 2 --set steps=200 --set rounds=4 --out $(DEMO)/model
	$(ISOLATED) $(BIN)/offbeat sweep $(DEMO)/service.csv --rows 4000 --detector maf-lstm --trials 4 --set steps=200 --out $(DEMO)/sweep
	$(BIN)/offbeat detect $(DEMO)/service.csv --report $(DEMO)/report.html

# Not isolated, so that a browser can open the inbox. Everything listens on 127.0.0.1 alone.
watch-demo: install
	$(BIN)/python scripts/watch_demo.py

test: install
	$(ISOLATED) $(BIN)/pytest $(TESTS)

# Every direct dependency at its lower bound. The bounds are those of Python 3.11.
test-lowest:
	python3.11 -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[dev]'
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba $(ISOLATED) $(LOWEST)/bin/pytest $(TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins:
	$(BIN)/python scripts/pin.py
