"""What a long job lives through: failovers, new keys, and the end of its tokens."""

import os
import signal
import time

import pytest
from hadoop_rig import NameNodes, Pair
from harness import ancestors_in_role, eventually, processes_with

pytestmark = pytest.mark.slow

# Runs until the test sends it SIGUSR1.
GATED = "trap 'echo done > model; exit 0' USR1; echo attempt $MUSTER_ATTEMPT; while :; do sleep 0.1; done"


@pytest.fixture
def secure(client_on):
    return client_on("secure_yarn")


@pytest.fixture
def name_nodes(secure):
    pair = NameNodes(secure)
    yield pair
    pair.restore()


@pytest.fixture
def managers(secure):
    pair = Pair(secure, "resource-manager", "MUSTER_TEST_YARN_ADMIN")
    yield pair
    pair.restore()


def task_of(job):
    return min(processes_with(f"MUSTER_JOB={job}"))


def replace_the_container(client, job):
    os.kill(ancestors_in_role(task_of(job), "agent")[0], signal.SIGKILL)
    eventually(lambda: client.status(job)["attempt"] == 2, "the second attempt")
    client.await_log(job, "attempt 2")


def test_a_job_and_its_client_outlive_both_active_daemons(secure, name_nodes, managers):
    child, job = secure.attach(GATED, "--max-restarts", 1)
    secure.await_log(job, "attempt 1")

    for pair in (name_nodes, managers):
        pair.crash("first")
        pair.activate("second")

    replace_the_container(secure, job)
    os.kill(task_of(job), signal.SIGUSR1)
    secure.finish(child)
    assert (secure.results(job) / "model").read_text() == "done\n"
    assert secure.shell("echo new").lines("worker-0") == ["new"]
    managers.restore()
    secure.check_ended(job, "succeeded")


def test_results_wait_for_a_name_node_to_become_active(secure, name_nodes):
    job = secure.detach(GATED)
    secure.await_log(job, "attempt 1")
    task = task_of(job)

    name_nodes.stand_down()
    os.kill(task, signal.SIGUSR1)
    name_nodes.activate("second")

    secure("wait", job)
    assert (secure.results(job) / "model").read_text() == "done\n"


def test_a_job_outlives_the_keys_that_it_started_with(secure, managers):
    # A new key replaces the old after one and a half times the expiry, which must be under half of the interval.
    brief = {f"yarn.{peer}.liveness-monitor.expiry-interval-ms": 10_000 for peer in ("am", "nm")}
    brief |= {f"yarn.resourcemanager.{kind}-tokens.master-key-rolling-interval-secs": 31 for kind in ("am-rm", "nm")}
    managers.restart("second", brief)
    managers.activate("second")
    eventually(lambda: secure.start("run", *secure.site.flags, "--dry-run", "true").wait() == 0, "the nodes to follow")
    job = secure.detach(GATED, "--max-restarts", 1)
    secure.await_log(job, "attempt 1")
    started = len(managers.log("second"))

    for keeper in ("AMRMTokenSecretManager", "NMTokenSecretManagerInRM"):

        def has_rolled(keeper=keeper):
            since = managers.log("second")[started:].partition(f"{keeper}: Rolling master-key")[2]
            return f"{keeper}: Activating next master key" in since

        eventually(has_rolled, f"a new key in {keeper}")
    replace_the_container(secure, job)
    managers.activate("first")  # A token counts only when a connection opens.

    os.kill(task_of(job), signal.SIGUSR1)
    secure("wait", job)
    secure.check_ended(job, "succeeded")


def test_a_job_saves_and_stops_before_its_token_expires_and_a_client_takes_a_new_one(secure, name_nodes):
    long_log = secure.shell("seq 300000")
    lifetime = 40
    name_nodes.restart("second", {"dfs.namenode.delegation.token.max-lifetime": lifetime * 1000})
    name_nodes.activate("second")
    reader = secure.start("logs", long_log.id, bufsize=0)
    start = reader.stdout.read(1).decode()  # It now holds a token, and waits for us.
    expiry = time.monotonic() + lifetime

    run = secure.shell("trap 'echo saved > model; exit' TERM; sleep 600 & wait", expect=124)

    assert "HDFS token is about to expire" in run.err
    assert (secure.results(run.id) / "model").read_text() == "saved\n"
    eventually(lambda: time.monotonic() > expiry, "the end of the reader's token")
    assert start + secure.finish(reader).out == long_log.out
