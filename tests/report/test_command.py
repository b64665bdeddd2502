import pytest

from job.errors import UserError
from steadfence.cli.report import report
from tests.report.folders import FENCES, data_in, fleet, write_results


@pytest.fixture
def results(tmp_path):
    folder = tmp_path / "it's [all] *here*"
    folder.mkdir()
    return write_results(folder, fleet(), FENCES)


def test_it_adds_one_file_says_where_and_makes_the_same_one_again(results, capsys):
    before, page = set(results.iterdir()), results / "report.html"
    report(results)
    assert set(results.iterdir()) - before == {page}
    assert page.as_uri() in capsys.readouterr().out
    assert len(data_in(page)["devices"]) == 3
    report(results, out=results / "new" / "again.html")
    assert (results / "new" / "again.html").read_bytes() == page.read_bytes()


def test_nothing_is_overwritten_unasked(results):
    page = results / "report.html"
    page.write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        report(results)
    assert page.read_text() == "mine"
    report(results, overwrite=True)
    assert data_in(page)["fences"]


def test_a_folder_that_run_did_not_write_is_refused(tmp_path):
    with pytest.raises(UserError, match="steadfence run"):
        report(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("events.jsonl", '\n{"id": ', r"events\.jsonl, line 2"),
        ("raw.jsonl", "{}", r"raw\.jsonl, line 1"),
        ("synthetic.jsonl", None, r"synthetic\.jsonl"),
        ("inputs/fixes.parquet", "no table", r"fixes\.parquet"),
    ],
)
def test_a_damaged_file_is_named(results, name, text, named):
    if text:
        (results / name).write_text(text)
    else:
        (results / name).unlink()
    with pytest.raises(UserError, match=named):
        report(results)
    assert not (results / "report.html").exists()


@pytest.mark.parametrize("url", ["osm", "https://a.test/{z}/{x}.png", "https://a.test; x/{z}/{x}/{y}"])
def test_a_bad_address_of_tiles_is_refused(results, url):
    with pytest.raises(UserError, match="--tiles"):
        report(results, tiles=url)


def test_a_zone_that_does_not_exist_is_refused(results):
    with pytest.raises(UserError, match="--tz"):
        report(results, tz="Mars/Olympus")
