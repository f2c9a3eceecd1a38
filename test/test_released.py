"""What released versions stored opens whole."""

from dataclasses import replace
from pathlib import Path

import pytest
from detect.circuit import drive

from rim_detector import storage
from rim_detector.behavior.model import BehaviorModel
from rim_detector.detect.detector import Detector
from rim_detector.model.nominal import NominalModel

V1 = Path(__file__).parent / "released" / "v1"


def stored(name):
    content = storage.read_yaml(V1 / name)
    return {key: value for key, value in content.items() if key not in ("format", "version")}


def restored(path):
    detector, rows = Detector(), drive(0, 1)
    detector.restore(path)
    detector.add(replace(rows, schema=replace(rows.schema, map_id="329512f5518b")))
    return detector


def test_the_motion_model():
    model = NominalModel.load(V1 / "model.yaml")
    assert model.content() == stored("model.yaml") | {"faults": [], "ruled_out": []}
    assert model.id == "0a1992de6dce"  # as the release gave it, so that saved evidence still counts


def test_the_behavior_model(tmp_path):
    BehaviorModel.load(V1 / "behavior.yaml").save(tmp_path / "again.yaml")
    assert storage.read_yaml(tmp_path / "again.yaml") == storage.read_yaml(V1 / "behavior.yaml")


def test_saved_rims_keep_every_value(tmp_path):
    restored(V1 / "rims.yaml").save(tmp_path / "rims.yaml")
    old, new = stored("rims.yaml"), storage.read_yaml(tmp_path / "rims.yaml")
    assert (new["version"], new["next_id"]) == (2, old["next_id"])
    assert new["rims"][0].items() >= old["rims"][0].items()


def test_a_saved_rim_has_no_cause_and_keeps_its_words():
    (rim,) = restored(V1 / "rims.yaml").findings()
    assert (rim.cause, rim.advice) == (None, "")
    assert rim.effect == "3% slower than commanded and veers left by 0.071 rad/s"


def test_a_saved_episode_gets_the_sentence_of_its_restored_region(tmp_path):
    content = stored("rims.yaml")
    content["rims"][0] |= dict.fromkeys(("features", "center", "shape", "open_side", "angular"), ())
    content["rims"][0]["description"] = "9% slower than commanded when time is after 100 s"
    storage.save(tmp_path / "rims.yaml", "rims", 1, content)
    (rim,) = restored(tmp_path / "rims.yaml").findings()
    assert (rim.features, rim.description) == ((), "9% slower than commanded everywhere")
    assert rim.shift[0] == pytest.approx(-0.0147, abs=1e-4)
