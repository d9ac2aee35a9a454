"""How jobs start, fail, restart and end. Every engine passes these unchanged."""

import json
import os
import signal

from harness import ancestors_in_role, processes_with

SERVE = "echo up; exec sleep 600"


def task_process(job_id, index):
    (pid,) = processes_with(f"MUSTER_JOB={job_id}", f"MUSTER_INDEX={index}")
    return pid


def test_a_gang_runs_and_leaves_nothing(muster):
    run = muster.shell('echo "$TF_CONFIG"; echo "$RANK/$WORLD_SIZE $MUSTER_ATTEMPT"; echo aside >&2', "--workers", 2)

    configs = [json.loads(run.lines(f"worker-{index}")[0]) for index in range(2)]
    assert [config["task"] for config in configs] == [{"type": "worker", "index": index} for index in range(2)]
    assert configs[0]["cluster"] == configs[1]["cluster"]
    assert len(set(configs[0]["cluster"]["worker"])) == 2
    assert run.lines("worker-1")[1:] == ["1/2 1"]
    assert "worker-0 | aside\n" in run.err
    assert "\x1b" not in run.out + run.err
    muster.check_ended(run.id, "succeeded")


def test_arguments_and_variables_arrive_byte_for_byte(muster):
    odd = ["a b", "", "$HOME `id`", '{{x}} "q" \\', "--workers", "<LOG_DIR>", "é\udcff"]
    muster.write("show.sh", '#!/bin/sh\nprintf "[%s]\\n" "$@" "$ODD"\n', mode=0o755)

    run = muster.run("-e", f"ODD={odd[3]}{odd[2]}", "./show.sh", *odd)

    assert run.lines("worker-0") == [f"[{word}]" for word in [*odd, odd[3] + odd[2]]]


def test_one_failure_stops_the_gang_and_its_traceback_comes_last(muster, small_python):
    muster.write(
        "train.py",
        """
        import os, time
        if os.environ["RANK"] == "1":
            raise ValueError("the labels are upside down")
        time.sleep(600)
        """,
    )

    run = muster.run("--workers", 2, "--python", small_python, "train.py", expect=1)

    host = muster.status(run.id)["tasks"][1]["host"]
    report = run.err[run.err.index("error: ") :]
    assert f"worker-1 on {host} exited with code 1\n  Traceback" in report
    assert report.endswith("  ValueError: the labels are upside down\n")
    muster.check_ended(run.id, "failed")


def test_the_cause_is_not_a_peer_that_noticed_first(muster):
    script = """
        if [ $RANK = 0 ]; then sleep 1; echo 'RuntimeError: Connection reset by peer' >&2; exit 1; fi
        printf 'Traceback (most recent call last):\\nKeyError: 7\\n' >&2; exec sleep 600
    """

    run = muster.shell(script, "--workers", 2, "--json", expect=1)

    assert run.json()["cause"]["task"] == "worker-1"
    assert run.err.endswith("KeyError: 7\n")


def test_a_killed_task_gives_its_signal(muster):
    job = muster.detach(SERVE, "--workers", 2)
    muster.await_log(job, "up", times=2)
    processes = muster.processes(job)

    os.kill(task_process(job, 1), signal.SIGKILL)

    waited = muster("wait", job, expect=137)
    assert "worker-1 on " in waited.err
    assert "was killed by SIGKILL" in waited.err
    muster.check_ended(job, "failed", processes)


def test_a_killed_agent_takes_its_tasks_along_and_is_replaced(muster):
    job = muster.detach(f"[ $MUSTER_ATTEMPT = 2 ] || {{ {SERVE}; }}", "--workers", 2, "--max-restarts", 1)
    muster.await_log(job, "up", times=2)
    processes = muster.processes(job)

    os.kill(ancestors_in_role(task_process(job, 1), "agent")[0], signal.SIGKILL)

    assert muster("wait", job, "--json").json()["attempt"] == 2
    assert "was lost" in muster("logs", job).err
    muster.check_ended(job, "succeeded", processes)


def test_a_restart_finds_the_files_of_the_attempt_before(muster):
    script = """
        echo $MUSTER_ATTEMPT >> tries-$RANK; echo $MASTER_PORT
        [ $MUSTER_ATTEMPT = 3 ] || { [ $RANK = 0 ] && exit 9; exec sleep 600; }
    """

    run = muster.shell(script, "--workers", 2, "--max-restarts", 2)

    assert (muster.results(run.id) / "tries-0").read_text() == "1\n2\n3\n"
    assert "exited with code 9; restarting the gang (2 of 2)" in run.err
    muster.check_ended(run.id, "succeeded")


def test_restarts_run_out(muster):
    run = muster.shell("echo try; exit 7", "--max-restarts", 1, expect=7)

    assert run.lines("worker-0") == ["try", "try"]


def test_servers_and_the_evaluator_end_with_the_chief(muster):
    script = "[ $MUSTER_ROLE = chief ] || exec sleep 600"

    job = muster.shell(script, "--ps", 1, "--evaluator", "--grace", "1s", "--memory", "1G", "--json").json()

    assert {task["name"]: task["state"] for task in job["tasks"]} == {
        "chief-0": "exited",
        "worker-0": "stopped",
        "ps-0": "stopped",
        "evaluator-0": "stopped",
    }
    muster.check_ended(job["id"], "succeeded")


def test_stop_lets_tasks_save_and_ends_even_their_runaway_children(muster):
    job = muster.detach("(setsid sleep 600 &); trap 'echo saved > last; exit' TERM; echo up; sleep 600 & wait")
    muster.await_log(job, "up")
    processes = muster.processes(job)
    assert len(processes) >= 4

    muster("stop", job)

    assert (muster.results(job) / "last").read_text() == "saved\n"
    muster("wait", job, expect=130)
    muster.check_ended(job, "stopped", processes)


def test_ctrl_c_stops_and_a_second_one_does_not_wait(muster):
    child, job = muster.attach("trap 'echo asked' TERM; echo up; while :; do sleep 0.1; done", "--grace", "1h")
    muster.await_log(job, "up")
    processes = muster.processes(job)

    child.send_signal(signal.SIGINT)
    muster.await_log(job, "asked")
    child.send_signal(signal.SIGINT)

    muster.finish(child, expect=130)
    muster.check_ended(job, "stopped", processes)


def test_the_time_limit_ends_a_task_that_ignores_sigterm(muster):
    run = muster.shell("trap '' TERM; sleep 600", "--time", "1s", "--grace", "200ms", expect=124)

    assert "time limit of 1s" in run.err
    muster.check_ended(run.id, "failed")


def test_a_task_over_its_memory_is_told_so(muster):
    run = muster.start(
        "run", *muster.site.flags, "--memory", "1G", "sh", "-c", "head -c 3G /dev/zero | tail | sleep 600"
    )

    assert "--memory" in run.communicate()[1].decode()
    assert run.returncode in (125, 137)


def test_tasks_on_one_node_share_a_folder_and_get_local_ranks(muster):
    script = (
        "touch here-$RANK; until [ -e here-0 -a -e here-1 ]; do sleep 0.1; done; echo $LOCAL_RANK/$LOCAL_WORLD_SIZE"
    )

    run = muster.shell(script, "--workers", 2, "--tasks-per-node", 2, "--cpus", 1, "--memory", "512M")

    assert [run.lines(f"worker-{index}") for index in range(2)] == [["0/2"], ["1/2"]]
