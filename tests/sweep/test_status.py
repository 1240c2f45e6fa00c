from rlrun.sweep.status import JobStatus, table

NAME = "lr-0.000443_clip_range-0.315_update_epochs-3_b19b2f8e"


def test_a_long_name_stays_whole_and_the_table_fits_the_screen(monkeypatch):
    latest = {"steps": 40_000, "time/elapsed": 61}
    jobs = [JobStatus(name, "finished", None, latest, 9.5) for name in (NAME, "short")]
    monkeypatch.setenv("COLUMNS", "80")
    header, name, figures, short = table(jobs, "return_recent").splitlines()
    assert name == NAME
    assert figures.split() == short.split()[1:]
    assert len(header) == len(figures) == len(short) == 80
    monkeypatch.setenv("COLUMNS", "120")
    assert len(table(jobs, "return_recent").splitlines()) == 3
