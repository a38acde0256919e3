import threading

from formatkit_gui.jobs import Jobs


def test_work_runs_elsewhere_and_calls_back_here(qtbot):
    jobs, threads = Jobs(), []
    jobs.run("a", threading.current_thread, lambda thread: threads.extend((thread, threading.current_thread())))
    qtbot.waitUntil(lambda: not jobs.busy)
    assert [thread is threading.main_thread() for thread in threads] == [False, True]


def test_only_the_latest_job_of_a_channel_counts(qtbot):
    jobs, gate, results = Jobs(), threading.Event(), []
    jobs.run("a", gate.wait, results.append)
    jobs.run("a", lambda: results.append("skipped"), results.append)
    jobs.run("a", lambda: "latest", results.append)
    gate.set()
    qtbot.waitUntil(lambda: not jobs.busy)
    assert results == ["latest"]


def test_cancelling_frees_a_channel_whose_work_never_returns(qtbot):
    jobs, gate, results = Jobs(), threading.Event(), []
    jobs.run("a", gate.wait, results.append, label="Stuck")
    jobs.cancel()
    jobs.run("a", lambda: 1 // 0, results.append, failed=results.append)
    qtbot.waitUntil(lambda: not jobs.busy)
    gate.set()
    assert results == ["unexpected ZeroDivisionError: integer division or modulo by zero"]
