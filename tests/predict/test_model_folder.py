import json
from dataclasses import replace

import footage
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_model import brightness_model

from gazecast.errors import GazecastError
from gazecast.predict import load_model
from gazecast.predict.network import runtime
from gazecast.predict.record import ModelRecord


@pytest.fixture
def folder(tmp_path):
    return brightness_model(tmp_path / "model")


def assert_refused(folder, cause):
    with pytest.raises(GazecastError, match=cause) as caught:
        load_model(folder).step(footage.picture(), 0.0)
    assert str(folder) in str(caught.value) and "\n" not in str(caught.value)


def edit_record(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_graph(folder, change):
    """Change the graph and keep the checksums true."""
    record, graph = ModelRecord.read(folder), onnx.load(folder / "step.onnx")
    change(graph.graph)
    (folder / "step.onnx").write_bytes(graph.SerializeToString())
    record.write(folder)


def test_a_record_reads_back_as_written(folder):
    written = replace(ModelRecord.read(folder), scores={"val": {"cc": 0.5}}, data=[{"name": "Bajić"}]).write(folder)
    assert ModelRecord.read(folder) == written


@pytest.mark.parametrize("name", ["model.json", "step.onnx", "weights.safetensors"])
def test_a_damaged_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-3])
    assert_refused(folder, f"{name}: .* damaged")
    (folder / name).unlink()
    assert_refused(folder, f"{name} is missing")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2, "architecture": "unheard-of"}, "newer .* upgrade gazecast"),
        ({"format_version": "1"}, "format_version"),
        ({"architecture": "other"}, "architecture must be"),
        ({"preprocessing": {"width": 288}}, "height is missing"),
        ({"state_channels": "many"}, "state_channels has the wrong type"),
        ({"state_channels": 3}, "does not run as its record says"),
        ({"sha256": {}}, "no checksum for step.onnx"),
        ({"sha256": {"step.onnx": "0", "../other": "0"}}, "not a file of the folder"),
    ],
)
def test_a_wrong_record_is_explained(folder, changes, cause):
    edit_record(folder, **changes)
    assert_refused(folder, cause)


@given(st.data())
def test_any_value_in_a_record_works_or_is_refused(tmp_path_factory, data):
    folder = brightness_model(tmp_path_factory.mktemp("edited"))
    entries = json.loads((folder / "model.json").read_text())
    part = data.draw(st.sampled_from([entries, entries["preprocessing"]]))
    values = st.sampled_from([None, True, 0, -1, 7, 10**30, 0.5, float("nan"), "", [], {}])
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(values)
    edit_record(folder, **entries)
    try:
        assert load_model(folder).step(footage.picture(), 0.0)[0].sum() == pytest.approx(1)
    except GazecastError as error:
        assert str(folder) in str(error)


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(GazecastError, match=r"fastest: .*default, stereo"):
        load_model("fastest")


def test_weights_that_are_not_numbers_give_no_map(folder):
    def spoil(graph):
        next(tensor for tensor in graph.initializer if tensor.name == "floor").float_data[0] = np.nan

    edit_graph(folder, spoil)
    assert_refused(folder, "no valid map")


@pytest.mark.parametrize("location", ["outside.bin", "../outside.bin", "../../outside.bin", "{}/outside.bin"])
def test_a_graph_reads_no_other_file(folder, tmp_path, monkeypatch, location):
    (tmp_path / "outside.bin").write_bytes(np.float32(1).tobytes())
    monkeypatch.chdir(tmp_path)

    def point_outside(graph):
        tensor = next(tensor for tensor in graph.initializer if tensor.name == "floor")
        tensor.ClearField("float_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location.format(tmp_path))

    edit_graph(folder, point_outside)
    assert_refused(folder, "can't be loaded")


def test_a_custom_operator_is_refused(folder):
    edit_graph(folder, lambda graph: setattr(graph.node[0], "domain", "ai.onnx.contrib"))
    assert_refused(folder, "can't be loaded")


def test_a_missing_gpu_is_an_error_and_not_the_cpu(folder, monkeypatch):
    with pytest.raises(GazecastError, match="choose cpu or cuda"):
        load_model(folder, "gpu")
    if "CUDAExecutionProvider" in runtime().get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")
    with pytest.raises(GazecastError, match="pip uninstall onnxruntime"):
        load_model(folder, "cuda")
    # When CUDA is built in but fails to start, ONNX Runtime goes on with the CPU, as it does here.
    monkeypatch.setattr(runtime(), "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with (
        pytest.raises(GazecastError, match="could not start CUDA"),
        pytest.warns(UserWarning, match="not in available"),
    ):
        load_model(folder, "cuda")
