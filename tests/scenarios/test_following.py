"""Following a job from another terminal, during the run and after it."""

import os
import pty
import signal

from harness import eventually, processes_with

# Runs until the test sends it SIGUSR1.
GATED = "trap 'echo after; echo done > model; exit 0' USR1; echo before; while :; do sleep 0.1; done"


def open_gate(muster, job):
    muster.await_log(job, "before")
    os.kill(min(processes_with(f"MUSTER_JOB={job}")), signal.SIGUSR1)


def test_detach_and_attach_again(muster):
    job = muster.detach(GATED)
    muster.await_log(job, "before")
    assert muster.status(job)["state"] == "running"
    assert muster("ps").out.splitlines()[1].split()[:2] == [job, "running"]
    assert "has not ended" in muster("fetch", job, expect=125).err
    follower = muster.start("logs", "-f", job[:3])

    open_gate(muster, job)

    assert muster.finish(follower).lines("worker-0") == ["before", "after"]
    muster("wait")
    assert (muster.results(job) / "model").read_text() == "done\n"
    assert muster("logs", "--task", "worker-0").out == "before\nafter\n"


def test_a_job_that_nobody_watched_keeps_its_log_and_results(shipping):
    job = shipping.detach("echo hello; echo 1 > model; exit 3")
    eventually(lambda: shipping.status(job)["state"] == "failed", "the job's end")
    shipping.check_ended(job, "failed")

    assert shipping("logs", job).out == "worker-0 | hello\n"
    assert "never fetched" in shipping("rm", job, expect=125).err
    shipping("fetch", job, "--output-dir", "elsewhere")
    shipping("rm", job)

    assert (shipping.folder / "elsewhere/model").read_text() == "1\n"
    assert shipping.jobs() == []


def test_a_closed_terminal_or_a_killed_client_only_detaches(muster):
    for sent, code in ((signal.SIGHUP, 129), (signal.SIGKILL, -9)):
        child, job = muster.attach(GATED)
        muster.await_log(job, "before")

        child.send_signal(sent)

        muster.finish(child, expect=code)
        open_gate(muster, job)
        muster("wait", job)


def test_ctrl_c_in_logs_only_detaches(local):
    job = local.detach(GATED)
    follower = local.start("logs", "-f")
    assert follower.stdout.readline() == b"worker-0 | before\n"

    follower.send_signal(signal.SIGINT)

    local.finish(follower, expect=-signal.SIGINT)
    assert local.status(job)["state"] == "running"


def test_a_long_log_arrives_whole_and_in_order(muster):
    run = muster.shell("seq 300000; printf 'bar 1\\rbar 2\\rbar 3\\nno newline'", "--workers", 2)

    expected = [*map(str, range(1, 300001)), "bar 3", "no newline"]
    assert run.lines("worker-0") == run.lines("worker-1") == expected
    assert muster("logs", run.id).out == run.out


def test_stop_and_rm_never_guess(local):
    jobs = [local.detach("sleep 600") for _ in range(2)]

    for verb in ("stop", "rm"):
        refusal = local(verb, expect=2).err
        assert all(job in refusal for job in jobs)
    assert "has not ended" in local("rm", jobs[0], expect=125).err

    local("stop", jobs[0])
    local("stop")
    assert [job["state"] for job in local.jobs()] == ["stopped", "stopped"]


def test_a_killed_coordinator_ends_the_job(local):
    job = local.detach("echo up; (setsid sleep 600 &); sleep 600")
    local.await_log(job, "up")
    processes = local.processes(job)

    os.kill(int(local.status(job)["handle"].partition(".")[0]), signal.SIGKILL)

    assert "its coordinator has gone" in local("wait", expect=125).err
    local.check_ended(job, "failed", processes)


def test_a_terminal_shows_the_upload_and_live_progress_bars(rehearsal):
    (rehearsal.folder / "weights").write_bytes(os.urandom(2 << 20))
    ours, theirs = pty.openpty()
    child, _ = rehearsal.attach("printf '\\r 40%%'; sleep 600", stdout=theirs, stderr=theirs)
    os.close(theirs)

    shown = b""
    while b"worker-0 |  40%" not in shown:
        shown += os.read(ours, 4096)

    assert b"uploading [" in shown
    child.send_signal(signal.SIGINT)
    rehearsal.finish(child, expect=130)
    os.close(ours)


def test_timings_cover_each_step(shipping):
    job = shipping.shell("true", "--timings", "--json").json()

    steps = {step["step"]: step for step in job["timings"]}
    assert {"check", "submit", "scan", "hash", "upload", "queued", "fetch"} <= steps.keys()
    assert steps["check"]["end_ms"] <= steps["submit"]["start_ms"] <= steps["fetch"]["start_ms"]
