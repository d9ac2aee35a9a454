"""What is particular to SSH, on real hosts: see tools/cluster/ssh.py for their networks."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from harness import eventually, is_alive, parent_of, proc, processes_with

# The first attempt runs until the test ends it.
FIRST_SERVES = "echo up; [ $MUSTER_ATTEMPT = 2 ] || exec sleep 600"


@pytest.fixture
def ssh(client_on):
    return client_on("ssh")


def configure(ssh, *lines):
    """The flags for a config in which these lines stand over the cluster's."""
    standard = Path(ssh.variables["MUSTER_TEST_SSH_CONFIG"])
    config = ssh.home / "ssh-config"
    config.write_text("\n".join([*lines, f"Include {standard}", ""]))
    return ["--engine-option", f"config={config}"]


def with_key(ssh, name):
    standard = Path(ssh.variables["MUSTER_TEST_SSH_CONFIG"])
    config = ssh.home / "ssh-config"
    config.write_text(standard.read_text().replace("keys/user", f"keys/{name}"))
    return ["--engine-option", f"config={config}"]


def on_switch(ssh, *command):
    return [*shlex.split(ssh.variables["MUSTER_TEST_SSH_SWITCH"]), *command]


@contextlib.contextmanager
def unplugged(ssh, number):
    subprocess.run(on_switch(ssh, "ip", "link", "set", f"port-{number}", "down"), check=True)
    try:
        yield
    finally:
        subprocess.run(on_switch(ssh, "ip", "link", "set", f"port-{number}", "up"), check=True)


def links_of(client):
    """The `ssh` processes that a running client has started."""
    found = []
    for pid in processes_with():
        with contextlib.suppress(IndexError):
            if proc(pid, "comm") == b"ssh\n" and parent_of(pid) == client.pid and is_alive(pid):
                found.append(pid)
    return found


def hosts_of(job):
    return [task["host"] for task in job["tasks"]]


def refusal(ssh, *flags, expect):
    error, hint = ssh.shell("true", *flags, expect=expect).err.splitlines()[-2:]
    assert ssh.jobs() == []
    ssh.site.check_idle()
    return error, hint


@pytest.mark.parametrize(
    ("flags", "code", "cause", "fix"),
    [
        ("--hosts node-1,nowhere", 125, "cannot log in to nowhere: ssh: Could not resolve", "Check the name"),
        ("--hosts node-1,node-2:2222,node-3:2222", 125, "Connection refused; node-3:2222 failed too", "is up"),
        ("--hosts nobody@node-1", 125, "nobody@10.77.0.1: Permission denied", "the user's name"),
        ("--hosts node-1:4", 2, "a number of tasks or a port", "node-1 slots=4"),
        ("--host-file absent", 2, "--host-file: cannot open", None),
        ("--workers 7", 2, "no room for 7 worker tasks with 1 core on node-1 (4 cores and 8G)", "slots=N"),
        ("--memory 9G", 2, "node-2 (2 cores and 4G)", "Ask for less"),
        ("--engine-option confg=x", 2, "SSH has no such option", "config"),
        ("--engine-option command=no-ssh", 125, "cannot run no-ssh", "OpenSSH"),
        ("--engine-option subnet=eth0", 2, "not a subnet", "10.0.0.0/24"),
        ("--workers 2 --engine-option subnet=10.5.0.0/16", 125, "no address in 10.5.0.0/16", "10.77.0.1"),
        (
            "--workers 2 --hosts node-1,node-3 --engine-option subnet=10.99.0.0/24",
            125,
            "on node-3: the standby exited with code 125: no address of the coordinator's host answers",
            "firewalls",
        ),
        ("--node-cache /tmp", 125, "on node-1: The disk is nearly full; the node cache /tmp belongs", "--node-cache"),
        ("--node-cache /proc/cache", 125, "the node cache /proc/cache is not usable", "--node-cache"),
    ],
)
def test_a_request_that_cannot_be_met_leaves_nothing(ssh, flags, code, cause, fix):
    error = ssh.shell("true", *flags.split(), expect=code).err.partition("error: ")[2]

    assert cause in error.splitlines()[0]
    assert fix is None or fix in error.splitlines()[1]
    assert ssh.jobs() == []
    ssh.site.check_idle()


def test_no_hosts(local):
    assert "--hosts" in local("run", "--on", "ssh", "true", expect=2).err


def test_a_wrong_key(ssh):
    error, hint = refusal(ssh, *with_key(ssh, "stranger"), expect=125)

    assert error.endswith("Permission denied (publickey); node-2 failed too")
    assert "ssh-add" in hint


def test_a_host_key_that_is_unknown_or_has_changed(ssh):
    known = ssh.write("../known-hosts", "")
    flags = configure(ssh, f"UserKnownHostsFile {known}")
    assert "node-1: its host key is not known" in refusal(ssh, *flags, expect=125)[0]
    assert known.read_text() == ""

    stranger = Path(ssh.variables["MUSTER_TEST_SSH_CONFIG"]).with_name("stranger.pub")
    known.write_text(f"10.77.0.1 {stranger.read_text()}")
    error, hint = refusal(ssh, *flags, expect=125)

    assert f"node-1: its host key has changed (Offending ED25519 key in {known}:1)" in error
    assert "ssh-keygen -R" in hint


def test_a_host_that_is_down(ssh):
    impatient = " ".join(on_switch(ssh, "ssh", "-o", "ConnectTimeout=1"))

    with unplugged(ssh, 3):
        error, hint = refusal(ssh, "--hosts", "node-3", "--engine-option", f"command={impatient}", expect=125)

    assert "cannot log in to node-3: ssh: connect to host 10.77.0.3" in error
    assert "is up" in hint


def test_a_host_of_another_architecture(ssh):
    error, _ = refusal(ssh, *with_key(ssh, "other-machine"), expect=2)

    assert "node-1 runs Linux on " in error
    assert "Muster needs Linux on x86_64 or aarch64" in error


def test_a_jump_host_and_a_config_meant_for_terminals(ssh):
    lines = ["Host inner", "HostName 10.99.0.2", "HostKeyAlias 10.77.0.2", "ProxyJump node-1", "RequestTTY force"]
    flags = configure(ssh, *lines, "RemoteCommand tmux", "LocalForward 22 nowhere:22", "Host *")

    run = ssh.shell("echo hello$SSH_CONNECTION", "--hosts", "inner", *flags)

    assert run.lines("worker-0") == ["hello"]


def test_a_crowd_of_logins_outlasts_a_server_that_turns_some_away(ssh):
    flags = configure(ssh, "Host alias*", "HostName 10.77.0.3", "Host *")

    assert "alias40 (" in ssh.shell("true", "--hosts", "alias[1-40] slots=1", "--workers", 40, "--dry-run", *flags).out


def test_tasks_spread_by_capacity_on_the_network_that_all_hosts_share(ssh):
    ssh.write("hosts", "\ufeff# The lab\r\nnode-1 slots=1\r\n\r\nnode-2 Slots = 3\r\nnode-3\r\nnode-3\r\n")
    show = 'echo "$TF_CONFIG"; echo $GLOO_SOCKET_IFNAME; echo $LOCAL_RANK/$LOCAL_WORLD_SIZE'

    run = ssh.shell(show, "--host-file", "hosts", "--workers", 6)

    numbers = [1, 2, 2, 2, 3, 3]
    assert hosts_of(ssh.status(run.id)) == [f"node-{number}" for number in numbers]
    peers = json.loads(run.lines("worker-0")[0])["cluster"]["worker"]
    assert [peer.partition(":")[0] for peer in peers] == [f"10.77.0.{number}" for number in numbers]
    assert {run.lines(f"worker-{index}")[1] for index in range(6)} == {"lan0"}
    assert [run.lines(f"worker-{index}")[2] for index in range(6)] == ["0/1", "0/3", "1/3", "2/3", "0/2", "1/2"]


def test_a_subnet_chooses_the_network(ssh):
    for subnet, line in (("10.99.0.0/24", "10.99.0.1 pair0"), ("10.77.0.0/16", "10.77.0.1 lan0")):
        run = ssh.shell("echo $MASTER_ADDR $GLOO_SOCKET_IFNAME", "--workers", 2, "--engine-option", f"subnet={subnet}")

        assert run.lines("worker-1") == [line]


def test_the_binary_is_sent_once_and_again_if_damaged_and_a_dry_run_sends_nothing(ssh):
    cache = ssh.site.node(2) / f"it's a $cache {ssh.home.name}"
    flags = ["--hosts", "node-2", "--node-cache", cache]
    assert "node-2 (2 cores and 4G): the coordinator" in ssh.shell("true", "--dry-run", *flags).out
    assert not cache.exists()

    ssh.shell("true", *flags)
    (binary,) = (cache / "bin").iterdir()
    first = binary.stat()
    ssh.shell("true", *flags)
    assert binary.stat().st_ino == first.st_ino
    assert first.st_mode & 0o777 == 0o700

    ssh.site.check_idle()
    binary.write_bytes(bytes(first.st_size))
    ssh.shell("true", *flags)
    assert binary.read_bytes() == ssh.binary.read_bytes()


def test_a_run_logs_in_once_to_each_host(ssh):
    logins = ssh.home / "logins"
    flags = configure(ssh, f'Match exec "echo %n >> {logins}"', "Host *")

    ssh.shell("echo 1 > model", "--workers", 4, *flags)

    assert sorted(logins.read_text().split()) == ["node-1", "node-2"]


def test_a_dropped_link_loses_neither_the_upload_nor_a_line(ssh):
    (ssh.folder / "weights").write_bytes(os.urandom(100 << 20))
    staging = ssh.site.node(1) / ssh.home.name
    script = "trap 'seq 4 6; exit' USR1; seq 3; while :; do sleep 0.1; done"
    client, job = ssh.attach(script, "--hosts", "node-1", "--staging", staging)

    for moment in (lambda: any(staging.glob("code/packs/*")), lambda: "3" in ssh("logs", job).out):
        eventually(moment, "the moment to drop the link")
        os.kill(eventually(lambda: links_of(client), "a link")[0], signal.SIGKILL)
    os.kill(min(processes_with(f"MUSTER_JOB={job}")), signal.SIGUSR1)

    assert ssh.finish(client).lines("worker-0") == list("123456")
    ssh.check_ended(job, "succeeded")


def test_a_spare_replaces_a_host_that_shuts_down(ssh):
    job = ssh.detach(FIRST_SERVES, "--hosts", "node-[1-3] slots=1", "--workers", 2, "--max-restarts", 1)
    ssh.await_log(job, "up", times=2)
    processes = ssh.processes(job)

    os.kill(*ssh.site.processes_on(2, "standby"), signal.SIGTERM)

    assert hosts_of(ssh("wait", job, "--json").json()) == ["node-1", "node-3"]
    ssh.check_ended(job, "succeeded", processes)


def test_a_killed_coordinator_ends_the_job(ssh):
    job = ssh.detach("echo up; (setsid sleep 600 &); sleep 600", "--workers", 2)
    ssh.await_log(job, "up", times=2)
    processes = ssh.processes(job)

    os.kill(*ssh.site.processes_on(1, "coordinator"), signal.SIGKILL)

    assert "its coordinator has gone" in ssh("wait", expect=125).err
    ssh.check_ended(job, "failed", processes)


def test_a_node_cache_that_is_full_or_forbids_programs(ssh):
    login = on_switch(ssh, "ssh", "-F", ssh.variables["MUSTER_TEST_SSH_CONFIG"], "node-3")
    flags = ["--hosts", "node-3", "--node-cache", "/mnt"]
    for option, cause in (("noexec", "mounted noexec"), ("size=1m", "No space left on device")):
        subprocess.run([*login, f"mount -t tmpfs -o {option},mode=700 none /mnt"], check=True)
        try:
            error, hint = refusal(ssh, *flags, expect=125)
            assert subprocess.check_output([*login, "find /mnt -type f"]) == b""
        finally:
            subprocess.run([*login, "umount /mnt"], check=True)

        assert cause in error
        assert "--node-cache" in hint


def test_cache_shows_and_trims_staging_on_the_first_host(ssh):
    staging = ssh.site.node(1) / ssh.home.name
    (ssh.folder / "weights").write_bytes(os.urandom(1 << 20))
    ssh.shell("true", "--staging", staging)

    def code(*words):
        flags = [*ssh.site.flags, "--staging", staging, "--node-cache", ssh.home / "node", "--json"]
        return next(store for store in ssh("cache", *words, *flags).json() if store["store"] == "staged code")

    assert code()["place"] == f"node-1:{staging}/code"
    assert code()["bytes"] > 1 << 20
    assert code("trim", "--all")["bytes"] == 0


@pytest.mark.slow
def test_a_host_that_is_cut_off_ends_its_own_tasks_and_is_replaced(ssh):
    job = ssh.detach(FIRST_SERVES, "--hosts", "node-1,node-3", "--workers", 2, "--cpus", 1, "--max-restarts", 1)
    ssh.await_log(job, "up", times=2)
    processes = ssh.processes(job)

    with unplugged(ssh, 3):
        assert hosts_of(ssh("wait", job, "--json").json()) == ["node-1", "node-1"]
        ssh.check_ended(job, "succeeded", processes)


@pytest.mark.slow
def test_a_job_outlasts_a_network_that_is_briefly_down(ssh):
    script = "trap 'echo after; exit' USR1; echo before; while :; do sleep 0.1; done"
    client, job = ssh.attach(script, "--hosts", "node-3,node-1", "--workers", 2)
    ssh.await_log(job, "before", times=2)
    link = eventually(lambda: links_of(client), "a link")

    with unplugged(ssh, 3):
        eventually(lambda: not any(map(is_alive, link)), "the end of the link")
    for index in range(2):
        os.kill(min(processes_with(f"MUSTER_JOB={job}", f"MUSTER_INDEX={index}")), signal.SIGUSR1)

    assert ssh.finish(client).lines("worker-1") == ["before", "after"]
    ssh.check_ended(job, "succeeded")


@pytest.mark.slow
def test_a_client_that_falls_silent_leaves_no_gateway_and_can_come_back(ssh):
    client, job = ssh.attach("trap 'echo after; exit' USR1; echo before; while :; do sleep 0.1; done")
    ssh.await_log(job, "before")

    client.send_signal(signal.SIGSTOP)
    eventually(lambda: not ssh.site.processes_on(1, "gateway"), "the gateway's end")
    client.send_signal(signal.SIGCONT)
    os.kill(min(processes_with(f"MUSTER_JOB={job}")), signal.SIGUSR1)

    assert ssh.finish(client).lines("worker-0") == ["before", "after"]
