import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wldr.paths import RESULTS
from wldr.studies.store import Store, StoreError, load_results

PROTOCOL = {"study": "toy", "keys": ["loss", "replicate"], "epochs": 3}
RELEASED_RESULTS = Path(__file__).parents[1] / "fixtures" / "results-0.1.0"


def make_fits(*replicates):
    return pd.DataFrame({"loss": "ce", "replicate": replicates, "top1": 0.5})


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path, PROTOCOL)
    store.write(make_fits(0, 1))
    return store


def test_store_combines_files_and_counts_a_repeated_fit_once(store):
    store.write(make_fits(1, 2))
    pd.testing.assert_frame_equal(load_results("toy", store.directory), make_fits(0, 1, 2))
    assert store.find_missing(make_fits(2, 3))["replicate"].tolist() == [3]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 4), min_size=1)), max_size=6))
def test_store_behaves_as_a_set_of_keys(tmp_path_factory, operations):
    store, expected = Store(tmp_path_factory.mktemp("store"), PROTOCOL), set()
    for is_removal, replicates in operations:
        fits = make_fits(*sorted(replicates))
        if is_removal:
            store.remove(fits)
        else:
            store.write(store.find_missing(fits))
        expected = expected - replicates if is_removal else expected | replicates
        assert sorted(store.read()["replicate"]) == sorted(expected)


def test_store_hides_auxiliary_tables_and_its_lock_from_pandas(store):
    with store.lock():
        store.get_table("tuning", store.keys).write(make_fits(7))
        assert pd.read_parquet(store.directory)["replicate"].tolist() == [0, 1]
    assert load_results("toy", store.directory, beside="tuning")["replicate"].tolist() == [7]


@pytest.mark.parametrize("empty_value", [None, []])
@pytest.mark.parametrize("empty_replicate", [0, 1])  # either file may be the first in name order
def test_store_lets_pandas_read_an_empty_array_column(tmp_path, empty_replicate, empty_value):
    store = Store(tmp_path, PROTOCOL)
    store.write(make_fits(empty_replicate).assign(curve=[empty_value]))
    store.write(make_fits(1 - empty_replicate).assign(curve=[[0.5]]))
    curves = pd.read_parquet(tmp_path).set_index("replicate")["curve"]
    assert curves[1 - empty_replicate].tolist() == [0.5]


def test_store_names_the_difference_from_another_protocol(store):
    with pytest.raises(StoreError, match="epochs is 3, not 4"):
        Store(store.directory, PROTOCOL | {"epochs": 4}).read()
    with pytest.raises(StoreError, match="holds the toy study, not the real study"):
        load_results("real", store.directory)


def test_store_lock_checks_the_protocol_of_auxiliary_tables(tmp_path):
    Store(tmp_path, PROTOCOL).get_table("tuning", ["replicate"]).write(make_fits(0))
    other = Store(tmp_path, PROTOCOL | {"epochs": 4})
    with pytest.raises(StoreError, match="epochs is 3, not 4"), other.lock():
        pass


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-20],
        lambda data: b"",
        lambda data: data.replace(b"\0\0\xe0\x3f", b"\0\0\xe1\x3f"),  # 0.5 becomes 0.53125
    ],
)
def test_store_names_a_damaged_file(store, damage):
    (path,) = store.directory.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(StoreError, match=f"{path.name} is damaged"):
        store.read()


def test_store_names_a_foreign_file_and_a_newer_format(store, monkeypatch):
    monkeypatch.setattr("wldr.studies.store.FORMAT_VERSION", 0)
    with pytest.raises(StoreError, match="from a newer wldr"):
        store.read()
    make_fits(0).to_parquet(store.directory / "0.parquet")
    with pytest.raises(StoreError, match=r"0\.parquet is not a wldr results file"):
        store.read()


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_store_write_leaves_no_file_when_interrupted(store, monkeypatch, error):
    def write_incompletely(table, file, **options):
        file.write(b"PAR1 half a file")
        raise error

    expected = list(store.directory.iterdir())
    monkeypatch.setattr("pyarrow.parquet.write_table", write_incompletely)
    with pytest.raises(error):
        store.write(make_fits(2))
    assert list(store.directory.iterdir()) == expected
    assert store.read()["replicate"].tolist() == [0, 1]


@pytest.mark.parametrize(
    "directory",
    [*sorted(RESULTS.iterdir()), *sorted(RELEASED_RESULTS.iterdir())],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_load_results_opens_every_row_and_column(directory):
    metadata = pq.read_schema(next(directory.glob("*.parquet"))).metadata
    study = json.loads(metadata[b"wldr"])["protocol"]["study"]
    for table in ["", *(path.name[1:] for path in directory.glob("_*"))]:
        files = list(map(pd.read_parquet, directory.glob(f"_{table}/*" if table else "*.parquet")))
        fits = load_results(study, directory, beside=table)
        assert len(fits) == sum(map(len, files)) > 0
        assert set(fits) == set().union(*files)


@pytest.mark.parametrize("study", ["noise", "real"])
def test_run_study_refuses_to_extend_an_earlier_revision(tmp_path, run_small, study):
    shutil.copytree(RELEASED_RESULTS / study, tmp_path / "results")
    with pytest.raises(ValueError, match="revision is 1, not 2"):
        run_small(study, epochs=2)


def test_run_study_resumes_released_results(tmp_path, run_small):
    study = "simulation"
    directory = shutil.copytree(RELEASED_RESULTS / study, tmp_path / "results")
    released = load_results(study, directory)
    keys, losses = released.attrs["protocol"]["keys"], released["loss"].unique()
    resumed = run_small(study, losses, replicates=3)
    assert resumed.attrs["trained_count"] == len(resumed) - len(released) > 0
    pd.testing.assert_frame_equal(resumed.merge(released[keys])[released.columns], released)
    fresh = run_small(study, losses, "fresh", replicates=3)
    pd.testing.assert_frame_equal(resumed, fresh, check_like=True, atol=1e-5, rtol=0)


def test_run_study_discards_tuning_fits_that_the_release_copied_from_the_book(tmp_path, run_small):
    directory = shutil.copytree(RELEASED_RESULTS / "simulation", tmp_path / "results")
    copied = load_results("simulation", directory, beside="tuning")
    run_small(losses=["rll"], retune=True)
    retuned = load_results("simulation", directory, beside="tuning")
    assert len(retuned) == len(copied) and (retuned["brier"] != copied["brier"]).all()
