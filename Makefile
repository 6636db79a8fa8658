# Every target sets up .venv for itself. Override the interpreter with `make PYTHON=python3.12 ...`.
PYTHON ?= python3
BIN := .venv/bin
# Two processes of one thread each; the arrays are too small to gain from more threads.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal
READY := .venv/.installed
TOOLS := .venv/.installed-dev
COMPILE := uv pip compile --no-header --no-annotate --quiet
LOCK := $(COMPILE) pyproject.toml --universal --python-version 3.11
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc
VERSIONS := 3.11 3.12 3.13 3.14

.PHONY: book test lint test-release lab pdf bench headlines figure lock clean

book: $(READY)
	$(BIN)/jupyter-book build book

test: $(TOOLS)
	@echo "Leaving out long simulations, the built site, the browser and the wheel: see make test-release."
	$(PYTEST) -m "not release"

test-release: $(TOOLS) book
	$(PYTEST) -m release

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(READY)
	@echo "Choose Run > Run All Cells to fill in a notebook's numbers, figures and captions."
	$(BIN)/jupyter lab book/try_your_own_learner.ipynb

pdf: $(TOOLS) book
	$(BIN)/python book/printing/print_pdf.py

bench: $(TOOLS)
	$(BIN)/python benchmarks/run.py

# Recomputes the abstract's numbers under other seeds, such as `make headlines SEEDS="1 2 3"`.
headlines: $(READY)
	$(BIN)/python -m paper.headlines $(SEEDS)

# The README's figure is a copy of the front page's.
figure: book
	cp _build/html/downloads/finding.svg book/_static/finding.svg

# Needs uv. Existing pins are kept where pyproject.toml allows, and the two locks agree.
# scikit-survival asks for ecos, which needs a compiler on most machines and serves only its SVMs.
lock:
	$(LOCK) --all-extras --no-emit-package ecos --output-file requirements-dev.txt
	$(LOCK) --extra book --constraints requirements-dev.txt --output-file requirements.txt
	echo "-e ." >> requirements.txt
	@for platform in $(PLATFORMS); do for version in $(VERSIONS); do \
		echo "Checking for wheels: $$platform, Python $$version"; \
		grep == requirements.txt | MACOSX_DEPLOYMENT_TARGET=12.0 $(COMPILE) - --only-binary :all: \
			--python-platform $$platform --python-version $$version > /dev/null || exit 1; \
	done; done

clean:
	rm -rf _build

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) book/check_machine.py "$(VERSIONS)" "$(PLATFORMS)"
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

# The lock is complete but for ecos, which pip would otherwise add.
$(TOOLS): requirements-dev.txt $(READY)
	$(BIN)/python -m pip install --quiet --no-deps -r requirements-dev.txt
	touch $@
