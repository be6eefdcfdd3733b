PYTHON ?= python3
PIP = -m pip install --quiet --disable-pip-version-check

.PHONY: demo setup test test-slow lint docs proto sample clip rehearsal

# The demo has an environment of its own, to spare it TensorFlow's download.
demo: .venv-demo/ready
	.venv-demo/bin/beamvis-edge demo

setup: .venv/ready

# The tests' matrices are small, so further threads of NumPy's or TensorFlow's would only spin.
test: lint docs
	OPENBLAS_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1 .venv/bin/pytest --numprocesses 4 --dist loadgroup -m "not slow"

test-slow: .venv/ready
	OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -m slow

lint: .venv/ready .venv-proto/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	.venv-proto/bin/buf lint proto
	.venv-proto/bin/buf breaking proto --against tests/released/0.1.0/proto
	.venv-proto/bin/buf breaking proto --against tests/released/0.2.0/proto
	rm -rf build/proto && $(MAKE) --no-print-directory proto GENERATED=build/proto
	diff -r -x __init__.py -x __pycache__ build/proto/beamvis_edge/v1 edge/beamvis_edge/v1

# Builds the manual and its reference into build/manual, and checks every link.
docs: .venv/ready
	.venv/bin/mkdocs build

GENERATED = edge
proto: .venv-proto/ready
	mkdir -p $(GENERATED)
	.venv-proto/bin/python -m grpc_tools.protoc -I beamvis_edge/v1=proto/beamvis/v1 \
		--python_out=$(GENERATED) --pyi_out=$(GENERATED) --grpc_python_out=$(GENERATED) \
		beamvis_edge/v1/beam_service.proto

# Rebuilds the bundle that the package ships, and the manual's picture of it.
sample: .venv/ready
	.venv/bin/beamvis-convert train examples/room -o build/room
	.venv/bin/beamvis-convert export build/room -o sdk/beamvis/sample/room.beamvis
	.venv/bin/python docs/draw_frame.py

# Rebuilds the demo's bundle and its clip, which needs FFmpeg. The station takes other routes in training.
clip: .venv/ready
	rm -rf build/hall edge/beamvis_edge/demo/clip
	cd benchmarks && ../.venv/bin/python -m hall ../build/hall train
	.venv/bin/beamvis-convert train build/hall/train -o build/hall/run
	.venv/bin/beamvis-convert export build/hall/run -o edge/beamvis_edge/demo/hall.beamvis
	cd benchmarks && ../.venv/bin/python -m hall.loop ../edge/beamvis_edge/demo/clip

# Rebuilds the rehearsal's clip, which needs FFmpeg too.
rehearsal: .venv/ready
	rm -rf examples/rehearsal/robot
	cd benchmarks && ../.venv/bin/python -m hall.rehearsal ../examples/rehearsal/robot

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --constraint constraints.txt --editable ".[convert,edge,phaser,dev]"
	touch $@

.venv-demo/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(PIP) --constraint constraints.txt --editable ".[edge]"
	touch $@

# Generated code refuses a runtime older than its generator, so this is the oldest that pyproject.toml admits.
.venv-proto/ready:
	$(PYTHON) -m venv .venv-proto
	.venv-proto/bin/python $(PIP) grpcio-tools==1.66.2 buf-bin==1.75.0
	touch $@
