"""What is particular to YARN, on a real one."""

import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from harness import eventually, processes_with, web_json


@pytest.mark.parametrize(
    ("flags", "cause", "fix"),
    [
        ("--queue smal", "smal", "small"),
        ("--memory 500G", "500G", "--memory"),
        ("--cpus 999", "999", "--cpus"),
        ("--engine-option label=slow", "slow", "fast"),
        ("--engine-option colour=red", "colour", "label"),
        ("--hosts nowhere", "nowhere", "localhost"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_before_submission(yarn, flags, cause, fix):
    error, hint = yarn.shell("true", *flags.split(), expect=2).err.splitlines()

    assert cause in error
    assert fix in hint
    assert yarn.jobs() == []


def test_staging_takes_an_hdfs_url(yarn):
    core = Path(yarn.variables["HADOOP_CONF_DIR"], "core-site.xml").read_text()
    url = re.search(r"hdfs://[^<]+", core).group() + "/tmp/elsewhere"

    assert yarn.shell("echo hello", "--staging", url).lines("worker-0") == ["hello"]
    assert "/tmp/elsewhere/jobs" in yarn("cache", "--on", "yarn", "--staging", url).out
    assert "choose a cluster" in yarn("run", "--staging", url, "true", expect=2).err


def test_a_task_is_not_shown_the_containers_credentials(yarn):
    assert yarn.shell('echo "[$HADOOP_TOKEN_FILE_LOCATION]"').lines("worker-0") == ["[]"]


def test_an_unreachable_resource_manager(yarn):
    configuration = Path(shutil.copytree(yarn.variables["HADOOP_CONF_DIR"], yarn.home / "conf"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        site = configuration / "yarn-site.xml"
        pattern = r"(<name>yarn.resourcemanager.address</name>\s*<value>)[^<]*"
        site.write_text(re.sub(pattern, rf"\g<1>{address}", site.read_text()))

        refusal = yarn.shell("true", env={"HADOOP_CONF_DIR": str(configuration)}, expect=125).err

    assert "ResourceManager" in refusal
    assert address in refusal
    assert "hint: " in refusal


def test_the_queue_label_and_sizes_reach_yarn(yarn):
    flags = ["--queue", "small", "--engine-option", "label=fast", "--memory", "2G", "--cpus", 2, "--account", "vision"]
    job = yarn.detach("echo $NM_PORT $OMP_NUM_THREADS; sleep 600", *flags)
    yarn.await_log(job, " 2\n")

    application = yarn.site.application(yarn.status(job))
    nodes = web_json(yarn.variables["MUSTER_TEST_YARN_WEB"] + "/ws/v1/cluster/nodes")["nodes"]["node"]
    (fast,) = (node["id"] for node in nodes if node.get("nodeLabels") == ["fast"])
    assert application["queue"].endswith("small")
    assert "vision" in application["applicationTags"]
    assert application["allocatedMB"] == 1024 + 2048
    assert yarn("logs").lines("worker-0") == [f"{fast.partition(':')[2]} 2"]


def test_an_incomplete_gang_gives_everything_back_and_says_what_it_lacked(yarn):
    job = yarn.detach("echo started", "--queue", "small", "--workers", 2, "--start-timeout", "10s")

    waited = yarn("wait", job, expect=125)

    assert "the gang was incomplete after 10s: waiting for 1 core and 2G for worker-1" in waited.err
    assert yarn("logs").out == ""
    yarn.check_ended(job, "failed")


def test_a_queued_job_says_why_and_can_be_stopped(yarn):
    blocker = yarn.detach("echo up; sleep 600", "--queue", "small")
    yarn.await_log(blocker, "up")
    job = yarn.detach("true", "--queue", "small")
    assert eventually(lambda: yarn.status(job)["detail"], "a reason for the wait")
    assert yarn.status(job)["state"] == "queued"

    yarn("stop", job)

    yarn.check_ended(job, "stopped")
    assert "still queued after 1s" in yarn.shell("true", "--queue", "small", "--start-timeout", "1s", expect=125).err


def test_a_killed_application_master_ends_the_job(yarn):
    job = yarn.detach("echo up; (setsid sleep 600 &); sleep 600")
    yarn.await_log(job, "up")
    processes = yarn.processes(job)
    master = Path(yarn.site.application(yarn.status(job))["amContainerLogs"]).parent.name

    for process in processes_with(f"CONTAINER_ID={master}"):
        os.kill(process, signal.SIGKILL)

    assert "its coordinator has gone" in yarn("wait", expect=125).err
    yarn.check_ended(job, "failed", processes)


def test_a_dry_run_shows_the_request_and_submits_nothing(yarn):
    def count():
        return web_json(yarn.variables["MUSTER_TEST_YARN_WEB"] + "/ws/v1/cluster/metrics")["clusterMetrics"][
            "appsSubmitted"
        ]

    before = count()

    assert "coordinator yarn" in yarn.shell("true", "--dry-run").out
    assert count() == before


def test_the_nodes_have_no_python(yarn):
    run = yarn.run("--python", "none", "-m", "this", expect=127)

    assert "python3" in run.err
