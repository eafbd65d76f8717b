import os

import pytest

from abm.report.second_core import Job, map_on_two

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux forks"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("count", [0, 1, 4, 5])
def test_results_keep_their_order_on_as_many_processes_as_cores(monkeypatch, cores, count):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    results = map_on_two(lambda item: (item, os.getpid()), range(count))
    assert [item for item, _ in results] == list(range(count))
    assert len({pid for _, pid in results}) == min(cores, count)


def test_work_that_fails_or_dies_in_the_fork_is_done_again_here(monkeypatch, capfd):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    parent = os.getpid()
    with Job(lambda: parent if os.getpid() == parent else os._exit(1)) as job:
        assert job.start().result() == parent
    with pytest.raises(ZeroDivisionError), Job(lambda: 1 / 0) as job:
        job.start().result()
    assert capfd.readouterr().err == ""


def test_a_job_that_is_not_started_does_nothing(tmp_path):
    with Job((tmp_path / "file").touch):
        pass
    assert not any(tmp_path.iterdir())
