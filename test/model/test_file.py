import pytest

from rim_detector import storage
from rim_detector.errors import RimError
from rim_detector.model.nominal import NominalModel


def test_a_saved_model_comes_back_equal(plain_model, tmp_path):
    plain_model.save(tmp_path / "model.yaml")
    loaded = NominalModel.load(tmp_path / "model.yaml")
    assert loaded == plain_model
    assert loaded.id == plain_model.id
    assert "version: 2" in (tmp_path / "model.yaml").read_text()


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        ("dynamics.vx.latency", -0.1, "dynamics.vx.latency must be from 0 to 2"),
        ("dynamics.vx.lag", float("nan"), "dynamics.vx.lag must be from"),
        ("dynamics.vx.lag", None, "dynamics.vx.lag must be a number"),
        ("dynamics.vx.lag", ..., "dynamics.vx.lag is missing"),
        ("dynamics.vx.lagg", 0.1, "dynamics.vx.lagg is not known"),
        ("dynamics.base", "boat", "dynamics.base must be one of"),
        ("coverage", [1], "coverage must be a mapping"),
        ("sources", {}, "sources must be a mapping of 1 to 16"),
        ("sources.vz", {}, "sources.vz is not a known residual"),
        ("sources.vx.noise.constant", 0, "sources.vx.noise.constant must be from"),
        ("sources.vx.gain.vx", "1", "sources.vx.gain.vx must be a number"),
        ("faults", [{"cause": "latency"}], "faults must be a list, each with"),
        ("ruled_out", ["gremlins"], "ruled_out must be one of"),
        ("version", 3, "format version 3"),
    ],
)
def test_a_wrong_file_is_refused_by_name(plain_model, tmp_path, keys, value, message):
    inner = content = plain_model.content()
    *parents, last = keys.split(".")
    for key in parents:
        inner = inner[key]
    inner[last] = value
    if value is ...:
        del inner[last]
    storage.save(tmp_path / "model.yaml", "model", 2, content)
    with pytest.raises(RimError, match=f"model.yaml.*{message}"):
        NominalModel.load(tmp_path / "model.yaml")
