PYTHON ?= python3
PIP = -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo setup test lint sample

# The demo has an environment of its own, to spare it TensorFlow's download.
demo: .venv-demo/ready
	@echo "Beams for frames of a synthetic room:"
	@.venv-demo/bin/beamvis predict sdk/beamvis/sample/room.beamvis sdk/beamvis/sample/frame.jpg examples/room/side/c00[0-4].jpg

setup: .venv/ready

test: lint
	.venv/bin/pytest

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

# Rebuilds the bundle that the package ships.
sample: .venv/ready
	.venv/bin/beamvis-convert train examples/room -o build/room
	.venv/bin/beamvis-convert export build/room -o sdk/beamvis/sample/room.beamvis

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --editable ".[convert,dev]"
	touch $@

.venv-demo/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(PIP) --editable .
	touch $@
