"""Text, outcomes and episodes, from a file to what `find_rims` is given."""

import csv
import json

import duckdb
import numpy as np
import pytest

from rim_detector.errors import RimError
from rim_detector.offline.table import read_table
from rim_detector.offline.table_roles import assign_roles
from rim_detector.region import category_code

N = 400
RNG = np.random.default_rng(4)
X, NOISE, DRAW = RNG.random(N).round(4), RNG.normal(size=N).round(4), RNG.random(N)
FLOOR = RNG.choice(["tile", "carpet", "old wood"], N)
HIT = DRAW < 0.8
EPISODE = np.arange(N) // 10
OWN_ERROR = RNG.normal(size=40).round(4)[EPISODE]


@pytest.fixture
def save(tmp_path):
    def save(**columns):
        with (tmp_path / "table.csv").open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return tmp_path / "table.csv"

    return save


def roles_of(path, outcome=None, predicted=None, group=None, **options):
    table = read_table(path, text=True, labels=[one for one in (outcome, group) if one])
    pair = outcome and (outcome, predicted)
    return assign_roles(table, [] if outcome else ["res"], outcome=pair, group=group, **options)


def cycled(*cells):
    return np.resize(cells, N)


def test_spaces_and_case_do_not_split_a_value(save):
    cells = cycled("Old wood", " old  \uff37OOD", "Old wood", "", "none", "n/a")
    roles = roles_of(save(floor=cells, res=NOISE))
    assert roles.categories == {"floor": ("none", "Old wood")}
    wood, none = map(category_code, ("Old wood", "none"))
    np.testing.assert_equal(roles.context[:6, 0], [wood, wood, wood, np.nan, none, np.nan])


def test_parquet_has_categories_but_no_lists(save, tmp_path):
    path, parquet = save(floor=FLOOR, res=NOISE), tmp_path / "table.parquet"
    duckdb.sql(f"SELECT *, [res > 0] AS rays FROM read_csv('{path}')").write_parquet(str(parquet))
    np.testing.assert_equal(roles_of(parquet).context, roles_of(path).context)


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ([f"note {i % 65}" for i in range(N)], "65 different texts"),
        (cycled("robot"), "the same in every row"),
        (cycled("March 3rd, 2024", "Mon 4 March 2024"), "dates or times"),
        (cycled("10:15", "11:40"), "dates or times"),
    ],
)
def test_text_that_is_no_category_is_left_out(save, cells, why):
    path = save(x=X, odd=cells, res=NOISE)
    roles = roles_of(path)
    assert roles.features == ["x"] and why in roles.notes[0]
    with pytest.raises(RimError, match=why):
        roles_of(path, features=["odd"])


def test_numbers_and_dates_are_no_categories_but_versions_are(save):
    day, version = cycled("2024-03-13", "2024-03-14"), cycled("1.2.3", "1.10.12")
    assert [*roles_of(save(day=day, version=version, res=NOISE)).categories] == ["version"]
    for cells in (cycled(*"12121212", "broken"), cycled("2024-03-13", "2024-03-14", "soon")):
        with pytest.raises(RimError, match="unlike its other values"):
            roles_of(save(odd=cells, res=NOISE))


def test_totals_and_remarks_are_no_category(save):
    path = save(floor=FLOOR, x=X, res=NOISE)
    path.write_text(f"{path.read_text()}Total,{X.sum()},{NOISE.sum()}\nExported today,,\n")
    assert roles_of(path).categories == {"floor": ("carpet", "old wood", "tile")}


@pytest.mark.parametrize(
    "words", ["1 0", "TRUE false", "Yes no", "SUCCESS Failure", "ok failed", "1 no"]
)
def test_the_words_for_an_outcome(save, words):
    cells = np.where(HIT, *words.split()).astype(object)
    cells[0] = ""
    roles = roles_of(save(x=X, result=cells), "Result")
    np.testing.assert_equal(roles.residual[:, 0], [np.nan, *HIT[1:]])
    assert (roles.outcome, roles.features, roles.times) == (True, ["x"], None)


def test_of_other_words_the_rarer_counts_or_the_one_that_is_predicted(save):
    path = save(x=X, grip=np.where(HIT, "held", "dropped"), p=cycled(0.8, 0.75))
    alone, against = roles_of(path, "grip"), roles_of(path, "grip", "p")
    assert (alone.residual[:, 0] == ~HIT).all() and "'dropped'" in alone.notes[0]
    assert (against.residual[:, 0] == HIT).all() and "'held'" in against.notes[0]
    assert (alone.residuals, against.residuals) == (["grip = dropped"], ["grip = held"])
    assert against.features == ["x"] and against.predicted[:2, 0].tolist() == [0.8, 0.75]


def test_the_probability_of_the_other_outcome_is_told(save):
    roles = roles_of(save(x=X, hit=HIT, p=cycled(0.2)), "hit", "p")
    assert "the other outcome" in roles.notes[0]


def test_only_what_restates_the_outcome_is_left_out(save):
    reason, wet = np.where(HIT, "", cycled("slip", "jam")), DRAW < 0.85
    roles = roles_of(save(hit=HIT, missed=~HIT, reason=reason, wet=wet), "hit")
    assert roles.features == ["wet"]


def test_a_table_of_words_alone(save):
    roles = roles_of(save(floor=FLOOR, result=np.where(HIT, "pass", "fail")), "result")
    assert (roles.features, roles.rows) == (["floor"], N)


@pytest.mark.parametrize("labels", [EPISODE / 2, [f"{i}b" if i % 3 else i for i in EPISODE]])
def test_a_group_is_no_feature(save, labels):
    roles = roles_of(save(x=X, run=labels, res=NOISE + OWN_ERROR), group="run")
    assert (roles.features, roles.times) == (["x"], None)
    assert len({*roles.groups}) == len({*zip(roles.groups, EPISODE, strict=True)}) == 40


def test_a_column_that_names_episodes_is_the_group_but_a_sorted_setting_is_not(save):
    names = [f"run {i}" for i in EPISODE]
    roles = roles_of(save(x=X, run=names, res=NOISE + OWN_ERROR))
    assert roles.features == ["x"] and len({*roles.groups}) == 40 and "'run'" in roles.notes[0]
    floor = [f"floor {i}" for i in EPISODE // 4]
    roles = roles_of(save(x=X, floor=floor, res=NOISE + 2 * (EPISODE < 4)))
    assert roles.features == ["floor", "x"] and roles.groups is None


def rims(cli, *arguments):
    status, out, err = cli("scan", *arguments, "--json")
    assert status == 0, err
    return json.loads(out)["rims"]


def test_scan_names_the_floor(cli, save):
    path = save(x=X, floor=FLOOR, res=NOISE - 1.5 * (FLOOR == "carpet"))
    (rim,) = rims(cli, path, "--residual", "res")
    assert (rim["kind"], rim["categories"]) == ("shift", {"floor": ["carpet"]})


def test_scan_finds_failures(cli, save, tmp_path):
    failed = np.where(np.where(X > 0.7, 0.6, 0.05) > DRAW, "yes", "no")
    path, page = save(x=X, floor=FLOOR, failed=failed), tmp_path / "page.html"
    (rim,) = rims(cli, path, "--outcome", "failed", "--report", page)
    assert (rim["kind"], rim["features"]) == ("events", ["x"])
    assert rim["size"]["failed"] == pytest.approx(0.6, abs=0.1)
    assert "failed" in page.read_text("utf-8")


def test_scan_finds_a_spread(cli, save):
    (rim,) = rims(cli, save(x=X, res=NOISE * np.where(X < 0.3, 3, 1)), "--residual", "res")
    assert (rim["kind"], rim["features"]) == ("spread", ["x"])


def test_episodes_are_no_rim(cli, save):
    order = np.argsort(DRAW)  # so that nothing but the option tells
    columns = {"load": X[EPISODE], "run": EPISODE + 0.5, "res": NOISE + 2 * OWN_ERROR}
    path = save(**{name: values[order] for name, values in columns.items()})
    assert rims(cli, path, "--residual", "res", "--ignore", "run")
    assert not rims(cli, path, "--residual", "res", "--group", "run")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--outcome floor", "has 3: 'carpet', 'old wood', 'tile'"),
        ("--outcome res", "an outcome is 0 or 1"),
        ("--outcome hit --predicted res", "a probability lies from 0 to 1"),
        ("--outcome hit --predicted x res", "one column"),
        ("--outcome hit --residual res", "goes without"),
        ("--outcome hit --features hit", "both the outcome and a feature"),
        ("--outcome hit --group hit", "both the outcome and the group"),
        ("--outcome hti", "the table has 'hit'"),
        ("--residual floor", "holds text"),
        ("--residual res --group floor --features floor", "both the group and a feature"),
        ("--residual res --group robot", "the same in every row"),
    ],
)
def test_a_mistake_gives_one_message(cli, save, options, cause):
    path = save(x=X, floor=FLOOR, hit=HIT, res=NOISE, robot=cycled("a"))
    status, out, err = cli("scan", path, *options.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err
