# Each target sets up what it needs, in its own environment under this folder.
PYTHON ?= python3
BIN := .venv/bin
# Compiling every module of PyTorch takes longer than compiling those that are imported, once.
PIP := -m pip install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE
PROTO := signsight_proto/v1/detection.proto

.PHONY: demo animation test pytest lint types style stubs check-stubs constraints

demo: .venv/.base
	$(BIN)/signsight demo

# For the README. It is cropped and thinned to stay under 1 MB.
animation: demo
	ffmpeg -v error -y -i signsight-demo.mp4 -vf fps=10,crop=iw:ih*5/6:0:ih/6,scale=720:-1:flags=area \
		-c:v libwebp_anim -quality 55 -loop 0 docs/demo.webp

test: lint pytest

pytest: .venv/.dev
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 20

lint: types style check-stubs

types: .venv/.dev
	$(BIN)/mypy
	$(BIN)/mypy benchmarks/*.py

style: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/buf lint proto
	$(BIN)/buf breaking proto --against tests/released/proto

protoc = PATH="$(CURDIR)/.venv-protoc/bin:$$PATH" python -m grpc_tools.protoc -Iproto \
	--python_out=$(1) --grpc_python_out=$(1) --mypy_out=quiet:$(1) --mypy_grpc_out=quiet:$(1) $(PROTO)

stubs: .venv-protoc/.ready
	$(call protoc,proto)

check-stubs: .venv-protoc/.ready
	rm -rf .venv-protoc/fresh && mkdir .venv-protoc/fresh
	$(call protoc,.venv-protoc/fresh)
	diff -x __init__.py -x __pycache__ -x '*.proto' .venv-protoc/fresh/$(dir $(PROTO)) proto/$(dir $(PROTO))
	PYTHONPATH=proto .venv-protoc/bin/python -c "import signsight_proto.v1.detection_pb2_grpc"

# Pins what is installed now. Upgrade packages in .venv first to move them.
constraints: .venv/.dev
	$(BIN)/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(PIP) -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(PIP) -c constraints.txt -e ".[dev]"
	touch $@

# An old generator, because stubs refuse any runtime older than the one that made them.
.venv-protoc/.ready:
	$(PYTHON) -m venv .venv-protoc
	.venv-protoc/bin/python $(PIP) grpcio==1.62.3 grpcio-tools==1.62.3 mypy-protobuf==3.6.0 protobuf==4.25.9 "setuptools<80"
	touch $@
