PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.ready
HOROVOD := .venv/.horovod

.PHONY: install demo test lint stubs docs

install: $(READY)

# Most modules are never imported, so Python compiles those that are, and must keep the result.
unexport PYTHONDONTWRITEBYTECODE
$(READY): .python-version setup.cfg constraints.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt -e '.[all,box2d,dev,docs]'
	@touch $@

# Each demo gets a directory of its own, as a run is never overwritten.
demo: RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)
demo: $(READY)
	$(BIN)/tfrl train FetchReach-v4 --out $(RUN)
	$(BIN)/tfrl evaluate $(RUN)/savedmodel/1

$(HOROVOD): $(READY)
	$(BIN)/tfrl install-horovod
	@touch $@

test: $(HOROVOD)
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadgroup

stubs: $(READY)
	$(BIN)/python -m tfrl._write_stubs

docs: $(READY)
	$(BIN)/mkdocs build --strict

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
