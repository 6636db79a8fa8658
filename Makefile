# Every target sets up .venv for itself. Override the interpreter with `make PYTHON=python3.12 ...`.
PYTHON ?= python3
BIN := .venv/bin
# Two processes of one thread each; the arrays are too small to gain from more threads.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal
READY := .venv/.installed

.PHONY: book test lint test-release lab pdf bench figure lock clean

book: $(READY)
	$(BIN)/jupyter-book build book

test: $(READY)
	@echo "Leaving out the tests of the built site, the browser and the wheel: see make test-release."
	$(PYTEST) -m "not release"

test-release: book
	$(PYTEST) -m release

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(READY)
	@echo "Choose Run > Run All Cells to fill in a notebook's numbers, figures and captions."
	$(BIN)/jupyter lab book/try_your_own_learner.ipynb

pdf: book
	$(BIN)/jupyter-book build book --builder singlehtml
	$(BIN)/python book/print_pdf.py

bench: $(READY)
	$(BIN)/python benchmarks/run.py

# The README's figure is a copy of the front page's.
figure: book
	cp _build/html/downloads/finding.svg book/_static/finding.svg

# Needs uv. Existing pins are kept where pyproject.toml allows.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.txt
	echo "-e ." >> requirements.txt

clean:
	rm -rf _build

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "recal needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@
