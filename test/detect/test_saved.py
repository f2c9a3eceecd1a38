import numpy as np
import pytest
from detect.circuit import LAP, confirmed, drive, elsewhere

from rim_detector.detect.detector import Detector
from rim_detector.errors import RimError


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    detector, path = Detector(), tmp_path_factory.mktemp("state") / "rims.yaml"
    detector.add(drive(0, 3 * LAP))
    detector.save(path)
    return path, *confirmed(detector)


def restored(path, *batches):
    detector = Detector()
    detector.restore(path)
    for batch in batches:
        detector.add(batch)
    return detector


def test_a_place_comes_back_whole_on_its_map(saved):
    path, before = saved
    (rim,) = confirmed(restored(path, drive(0, 1)))
    assert (rim.id, rim.description, rim.p_value) == (before.id, before.description, before.p_value)
    assert rim.region.content() == before.region.content()
    assert np.array_equal(rim.gain, before.gain)


def test_a_place_is_kept_but_not_shown_on_another_map(saved, tmp_path):
    detector = restored(saved[0], drive(0, LAP, elsewhere, map_id="floor 2"))
    assert detector.findings() == []
    detector.save(tmp_path / "again.yaml")
    assert len(confirmed(restored(tmp_path / "again.yaml", drive(0, 1)))) == 1


def test_a_restored_rim_is_not_found_twice_and_can_retire(saved):
    path, before = saved
    (rim,) = restored(path, drive(5 * LAP, 12 * LAP)).history()
    assert rim.id == before.id
    assert restored(path, drive(5 * LAP, 7 * LAP, elsewhere)).findings() == []


def test_only_rims_that_are_no_places_come_back_from_a_drifting_frame(tmp_path):
    def both(c):
        return (np.hypot(c["x"] - 5, c["y"]) < 2) + 0.8 * (c["cmd_wz"] > 0)

    odom, detector = {"frame_id": "odom", "map_id": ""}, Detector()
    detector.add(drive(0, 5 * LAP, both, **odom))
    assert len(confirmed(detector)) == 2
    detector.save(tmp_path / "rims.yaml")
    (rim,) = confirmed(restored(tmp_path / "rims.yaml", drive(0, 1, **odom)))
    assert rim.region.features == ("cmd_wz",)
    assert len(rim.spots) == 0


def test_the_revision_rests_while_nothing_changes(saved):
    detector = restored(saved[0], drive(0, 1))
    revision = detector.revision
    detector.add(drive(1, LAP, north=20))
    assert detector.revision == revision
    detector.dismiss(saved[1].id)
    assert detector.revision > revision


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 2', '"version": 3', "format version 3"),
        ('"gain":', '"gains":', "lacks 'gain'"),
        ('"center": [', '"center": [1, ', "damaged"),
        ('"rims":', '"rims": {', "not valid YAML"),
    ],
)
def test_a_damaged_file_is_named(saved, tmp_path, old, new, words):
    path = tmp_path / "rims.yaml"
    path.write_text(saved[0].read_text().replace(old, new))
    with pytest.raises(RimError, match=words):
        Detector().restore(path)


def test_damaged_evidence_is_set_aside_and_costs_no_rim(saved, tmp_path, caplog):
    path = tmp_path / "rims.yaml"
    path.write_text(saved[0].read_text())
    (tmp_path / "rims.evidence.npz").write_bytes(b"PK cut short")
    assert len(confirmed(restored(path, drive(0, 1)))) == 1
    assert "evidence not restored" in caplog.text
    assert len([*tmp_path.glob("rims.evidence.npz.unreadable-*")]) == 1
