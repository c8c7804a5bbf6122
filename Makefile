# Needs only python3, make and a C compiler. uv supplies the rest, a newer Python included.
# macOS has GNU make 3.81, so use nothing newer. Before 4.3, only the redirection makes it ask a shell.
UV := $(if $(shell command -v uv 2>/dev/null),uv,.tools/bin/uv)
# No leading dot: iCloud Drive can mark the files in a dot folder as hidden, and Python then skips the
# one that finds corewatt. `.venv`, where editors and uv look, is a link to it.
SYNC := UV_PROJECT_ENVIRONMENT=venv $(UV) sync --quiet --inexact
BIN := venv/bin
LOWEST := build/lowest
NEWEST := build/newest
# A file's tests stay with one worker, so that they share its recordings.
WORKERS := --numprocesses auto --dist loadfile
# uv names an environment after its project. Any other folder is the user's, and is never changed.
ours = grep -qsx 'prompt = corewatt' $(1)/pyvenv.cfg
LINKED := test "$$(readlink .venv)" = venv

.PHONY: demo test test-lowest test-newest newest-environment lint docs lab install environment clean

demo: install
	$(BIN)/corewatt demo -o corewatt-demo --force

test: environment
	$(SYNC) --group test $(SYNC_FLAGS)
	$(BIN)/pytest $(WORKERS) $(PYTEST_FLAGS)

test-lowest: $(LOWEST)/pyvenv.cfg
	$(UV) pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable . --group test
	$(LOWEST)/bin/pytest $(WORKERS) $(PYTEST_FLAGS)

# Made anew when the floors may have changed, since an install keeps any version that is high enough.
$(LOWEST)/pyvenv.cfg: pyproject.toml $(filter .tools/%,$(UV))
	rm -rf $(LOWEST)
	$(UV) venv --quiet --python 3.11 $(LOWEST)

test-newest: newest-environment
	$(NEWEST)/venv/bin/pytest $(WORKERS) $(PYTEST_FLAGS)

# Made anew each time, since what is newest changes while the project does not.
newest-environment: $(filter .tools/%,$(UV))
	@command -v micromamba >/dev/null \
	|| { echo "The newest Python comes from conda-forge. Install micromamba, and run make again." >&2; exit 1; }
	rm -rf $(NEWEST)
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(NEWEST)/python" --channel conda-forge python
	$(UV) venv --quiet --python $(NEWEST)/python/bin/python $(NEWEST)/venv
	$(UV) pip install --quiet --python $(NEWEST)/venv --compile-bytecode --editable . --group test

lint: environment
	$(SYNC) --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Any warning, such as a dead link, fails the build. Pages are read afresh, since the code fills them in.
docs: environment
	$(SYNC) --group docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/site --doctree-dir build/doctrees . build/site
	@echo "Open build/site/index.html"

lab: environment
	$(SYNC) --extra lab
	$(BIN)/jupyter lab notebooks

install: environment
	$(SYNC)

environment: $(filter .tools/%,$(UV))
	@if test ! -e venv; then \
		echo "Installing into venv. The first time takes a minute or two."; \
	elif ! $(call ours,venv); then \
		echo "make installs into venv, but did not create the one here. Rename it, and run make again." >&2; \
		exit 1; \
	fi
	@test -e .venv || test -L .venv || ln -s venv .venv
	@$(LINKED) || echo "make uses venv. Your .venv is another environment, and is left as it is."

clean:
	if $(LINKED); then rm .venv; fi
	if $(call ours,venv); then rm -rf venv; fi
	rm -rf .tools $(LOWEST) $(NEWEST) uv.lock

# Debian ships Python without pip or venv; uv's own installer covers that case.
.tools/bin/uv:
	python3 -m pip install --quiet --target .tools uv \
	|| { python3 -m venv .tools && .tools/bin/pip install --quiet uv; } \
	|| python3 -c "import urllib.request as r; print(r.urlopen('https://astral.sh/uv/install.sh').read().decode())" \
		| UV_UNMANAGED_INSTALL=.tools/bin sh
	@test -x $@ || { echo "Could not install uv. Install it (https://docs.astral.sh/uv/) and run make again." >&2; exit 1; }
