# Needs only python3, make and a C compiler. uv supplies the rest, a newer Python included.
UV := $(or $(shell command -v uv),.tools/bin/uv)
SYNC := $(UV) sync --quiet --inexact
BIN := .venv/bin

.PHONY: demo test lint lab install clean

demo: install
	$(BIN)/corewatt demo -o corewatt-demo --force

test: $(UV)
	$(SYNC) --group test $(SYNC_FLAGS)
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: $(UV)
	$(SYNC) --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(UV)
	$(SYNC) --extra lab
	$(BIN)/jupyter lab notebooks

install: $(UV)
	@test -d .venv || echo "Installing into .venv. The first time takes a minute or two."
	$(SYNC)

clean:
	rm -rf .venv .tools uv.lock

# Debian ships Python without pip or venv; uv's own installer covers that case.
.tools/bin/uv:
	python3 -m pip install --quiet --target .tools uv \
	|| { python3 -m venv .tools && .tools/bin/pip install --quiet uv; } \
	|| python3 -c "import urllib.request as r; print(r.urlopen('https://astral.sh/uv/install.sh').read().decode())" \
		| UV_UNMANAGED_INSTALL=.tools/bin sh
	@test -x $@ || { echo "Could not install uv. Install it (https://docs.astral.sh/uv/) and run make again." >&2; exit 1; }
