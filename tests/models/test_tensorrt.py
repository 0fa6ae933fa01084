"""Builds the engines with TensorRT-RTX, which shares TensorRT's builder API and needs no GPU."""

import sys

import onnx
import pytest

from signsight_core.errors import ModelError
from signsight_models.gpu.half_precision import with_half_precision
from signsight_models.gpu.shapes import input_shapes
from signsight_models.gpu.tensorrt_engines import Profile, build_engine
from signsight_models.manifest import DEFAULT_MODEL, Manifest

MANIFEST = Manifest.load(DEFAULT_MODEL)


@pytest.fixture(autouse=True)
def rtx_for_tensorrt(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", pytest.importorskip("tensorrt_rtx_bindings"))


@pytest.mark.parametrize("name", MANIFEST.networks)
def test_each_network_builds_for_every_shape_that_is_served(name):
    path = DEFAULT_MODEL / f"{name}.float.onnx"
    model = with_half_precision(onnx.load(path)).SerializeToString()
    profile = Profile.covering(input_shapes(MANIFEST, name, MANIFEST.long_side, 64))
    assert len(build_engine(model, profile)) > len(model) / 2  # it holds the weights


def test_a_graph_that_it_cannot_read_is_refused():
    with pytest.raises(ModelError, match="TensorRT cannot read the model"):
        build_engine(b"not a model", Profile((1,), (1,), (1,)))
