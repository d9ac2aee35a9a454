"""What is particular to Slurm, on a real one."""

import hashlib
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import eventually, is_alive, proc, processes_with

# Saves once for each SIGTERM that it gets, and ends at once if it finds what it saved.
CHECKPOINTING = """
    echo "attempt $MUSTER_ATTEMPT found $(cat state/$RANK 2>/dev/null)"
    [ -e state/$RANK ] && exit
    trap 'mkdir -p state; echo "saved-$RANK" >> state/$RANK; sleep 0.5; exit 0' TERM
    echo up; while :; do sleep 0.1; done
"""


@pytest.fixture
def slurm(client_on):
    return client_on("slurm")


def field(client, job, name):
    return client.site.field(client.status(job)["handle"], name)


def queue(client):
    return client.site.slurm("squeue", "--noheader", "--states=PENDING,RUNNING")


def coordinator_of(client, job):
    ours = processes_with(f"SLURM_JOB_ID={client.status(job)['handle']}")
    return next(pid for pid in ours if b"\0coordinator\0" in proc(pid, "cmdline"))


def job_folder(client, job):
    return Path(client.site.flags[-1], "jobs", job)


@pytest.mark.parametrize(
    ("flags", "cause", "fix"),
    [
        ("--partition mian", "invalid partition specified: mian", "`main`"),
        ("--partition private --account mine", "Invalid account", "--account"),
        ("--time 9d", "time limit is invalid", "--time"),
        ("--cpus 99", "Slurm refused the job", "--cpus"),
        ("--memory 500G", "Memory specification can not be satisfied", "--memory"),
        ("--hosts nowhere", "Invalid node name", "nowhere"),
        ("--engine-option colour=red", "unrecognized option '--colour=red'", "man sbatch"),
        ("--engine-option comment=mining", "Mining is against rule 7 of this site.", "--engine-option"),
        ("--engine-option ntasks=2", "--ntasks", "--workers"),
        ("--staging hdfs://here/there", "hdfs://here/there", "--staging"),
    ],
)
def test_a_refusal_is_shown_as_written_and_leaves_nothing(slurm, flags, cause, fix):
    *_, error, hint = slurm.shell("true", *flags.split(), expect=2).err.splitlines()

    assert cause in error
    assert fix in hint
    assert slurm.jobs() == []
    assert queue(slurm) == ""


def test_a_controller_that_is_down_and_a_machine_without_slurm(slurm):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        text = Path(slurm.variables["SLURM_CONF"]).read_text()
        moved = slurm.write("../slurm.conf", re.sub(r"(SlurmctldPort=)\d+", rf"\g<1>{closed.getsockname()[1]}", text))

        refusal = slurm.shell("true", env={"SLURM_CONF": str(moved)}, expect=125).err

    assert re.search(r"controller does not answer: .* is DOWN\nhint: .*scontrol ping", refusal)
    assert "login node" in slurm.shell("true", env={"PATH": str(slurm.home)}, expect=2).err


def test_staging_that_the_nodes_cannot_see(slurm):
    run = slurm.shell("true", "--staging", "../unseen", expect=125)

    assert f"wrote nothing to {slurm.home}/unseen" in run.err
    assert "give --staging" in run.err
    assert not list(slurm.home.glob("unseen/jobs/*/ticket"))
    slurm.check_ended(run.id, "failed")


def test_a_node_of_another_architecture(slurm):
    staging = Path(slurm.site.flags[-1]) / "other-architecture"
    slurm.shell("true", "--staging", staging)
    (staged,) = staging.glob("bin/*")
    # Its header now names a machine that does not exist.
    staged.with_name("new").write_bytes(staged.read_bytes()[:18] + b"\xfe\xfe" + staged.read_bytes()[20:4096])
    staged.with_name("new").replace(staged).chmod(0o700)

    run = slurm.shell("true", "--staging", staging, expect=125)

    assert "must have this machine's architecture" in run.err


def test_options_reach_slurm_as_text_and_the_key_stays_private(slurm):
    comment = """a "b" 'c' $(d) #e \\f %j"""
    staging = Path(slurm.site.flags[-1]).with_name("my 'odd' 5%j")
    flags = ["--partition", "gentle", "--time", "90m", "--workers", 3, "--cpus", 2, "--memory", "3G"]
    flags += ["--engine-option", f"comment={comment}", "--staging", staging, "--detach"]
    script = "echo $SLURMD_NODENAME $OMP_NUM_THREADS; sleep 600"
    job = slurm.shell(script, *flags, env={"SBATCH_PARTITION": "urgent"}).out.strip()
    slurm.await_log(job, " 2\n", times=3)

    wanted = {"Partition": "gentle", "TimeLimit": "1:30:00", "NumCPUs": "6", "MinMemory": "1.50G", "Comment": comment}
    assert {name: field(slurm, job, name) for name in wanted} == wanted
    hosts = [task["host"] for task in slurm.status(job)["tasks"]]
    assert [slurm("logs").lines(f"worker-{index}") for index in range(3)] == [[f"{host} 2"] for host in hosts]
    assert set(hosts) == {"node-1", "node-2"}
    ticket = staging / "jobs" / job / "ticket"
    key = (slurm.home / ".local/state/muster/jobs" / job / "key").read_bytes()
    assert key in ticket.read_bytes()
    assert not any(path.stat().st_mode & 0o077 for path in (ticket, ticket.parent, *staging.glob("bin/*")))
    assert not any(key in proc(pid, "environ") + proc(pid, "cmdline") for pid in processes_with())

    slurm("stop")

    assert not ticket.exists()


def test_a_dry_run_prints_a_script_that_sbatch_reads_alike(slurm):
    comment = """a "b" #c \\d"""
    shown = slurm.shell("true", "--dry-run", "--engine-option", f"comment={comment}").out
    assert queue(slurm) == ""

    handle = slurm.site.slurm("sbatch", "--parsable", "--hold", slurm.write("job", shown[shown.index("#!/bin/sh") :]))
    slurm.site.slurm("scancel", handle)

    assert slurm.site.field(handle, "Comment") == comment


def test_a_pending_job_says_why_and_can_be_stopped(slurm):
    job = slurm.detach("true", "--engine-option", "hold=true")
    assert slurm.status(job)["state"] == "queued"
    assert "is pending: JobHeld" in slurm.status(job)["detail"]

    slurm("stop", job)

    slurm.check_ended(job, "stopped")


def test_waiting_spares_the_controller(slurm):
    slurm.write("../bin/squeue", '#!/bin/sh\necho >> ~/calls; exec /usr/bin/squeue "$@"\n', mode=0o755)
    flags = ["--engine-option", "hold=true", "--start-timeout", "4s"]

    run = slurm.shell("true", *flags, env={"PATH": f"{slurm.home}/bin:/usr/bin:/bin"}, expect=125)

    assert re.search(r"still queued after 4s: .*JobHeld", run.err)
    assert len((slurm.home / "calls").read_text()) <= 5
    assert queue(slurm) == ""


def test_tasks_get_signals_and_the_jobs_id_but_not_the_agents_rank(slurm):
    job = slurm.detach("trap 'echo caught; exit 0' USR1; env; echo ready; while :; do sleep 0.1; done")
    slurm.await_log(job, "ready")
    handle = slurm.status(job)["handle"]

    slurm.site.slurm("scancel", "--signal=USR1", handle)

    slurm("wait")
    lines = slurm("logs").lines("worker-0")
    assert {f"SLURM_JOB_ID={handle}", "caught"} <= set(lines)
    assert not [line for line in lines if re.match("SLURM_(PROCID|LOCALID|NTASKS|STEP_NODELIST)=", line)]


def test_a_requeued_job_resumes_while_its_client_follows(slurm):
    child, job = slurm.attach(CHECKPOINTING, "--workers", 2, "--tasks-per-node", 1, "--start-timeout", "10s")
    slurm.await_log(job, "up", times=2)
    processes = slurm.processes(job)

    slurm.site.slurm("scontrol", "requeue", slurm.status(job)["handle"])

    run = slurm.finish(child)
    for rank in range(2):
        assert run.lines(f"worker-{rank}") == ["attempt 1 found ", "up", f"attempt 2 found saved-{rank}"]
        assert (slurm.results(job) / f"state/{rank}").read_text() == f"saved-{rank}\n"
    assert slurm("logs").out == run.out
    slurm.check_ended(job, "succeeded", processes)


# Slurm looks at the end of a grace time only twice a minute.
@pytest.mark.parametrize("partition", ["main", pytest.param("gentle", marks=pytest.mark.slow)])
def test_a_preempted_job_waits_again_and_a_stop_brings_its_files(slurm, partition):
    job = slurm.detach(CHECKPOINTING, "--partition", partition)
    slurm.await_log(job, "up")

    slurm.site.slurm("srun", "--partition=urgent", "--nodes=2", "--ntasks=2", "--cpus-per-task=4", "true")

    assert field(slurm, job, "RestartCnt") == "1"
    slurm("stop", job)
    # Slurm itself signals twice here.
    assert (slurm.results(job) / "state/0").read_text().startswith("saved-0\n")
    slurm.check_ended(job, "stopped")


def test_scancel_still_brings_the_files_home_and_clears_the_node(slurm):
    child, job = slurm.attach("pwd; " + CHECKPOINTING)
    slurm.await_log(job, "up")
    processes = slurm.processes(job)
    scratch = Path(slurm("logs").lines("worker-0")[0]).parent.name
    nodes = [Path(folder) for folder in slurm.variables["MUSTER_TEST_NODE_DIRS"].split(os.pathsep)]
    (folder,) = (found for node in nodes for found in node.glob(f"tmp/{scratch}"))

    slurm.site.slurm("scancel", slurm.status(job)["handle"])

    assert re.search(r"the cluster ended it: .*CANCELLED", slurm.finish(child, expect=125).err)
    assert (slurm.results(job) / "state/0").read_text() == "saved-0\n"
    assert not folder.exists()
    assert not any(map(is_alive, processes))


@pytest.mark.slow
def test_tasks_save_before_slurms_time_limit(slurm):
    run = slurm.shell(CHECKPOINTING, "--engine-option", "time=1", "--grace", "30s", expect=124)

    assert "before Slurm's time limit of 1m" in run.err
    assert (slurm.results(run.id) / "state/0").read_text() == "saved-0\n"
    slurm.check_ended(run.id, "failed")


def test_a_killed_coordinator_ends_the_job(slurm):
    job = slurm.detach("echo up; (setsid sleep 600 &); sleep 600")
    slurm.await_log(job, "up")
    processes = slurm.processes(job)

    os.kill(coordinator_of(slurm, job), signal.SIGKILL)

    assert "its coordinator has gone" in slurm("wait", expect=125).err
    slurm.check_ended(job, "failed", processes)


@pytest.mark.slow
def test_a_job_is_requeued_even_if_its_coordinator_could_not_save(slurm):
    child, job = slurm.attach("echo attempt $MUSTER_ATTEMPT; [ $MUSTER_ATTEMPT = 2 ] || { seq 1000; sleep 600; }")
    slurm.await_log(job, "1000")
    handle, coordinator = slurm.status(job)["handle"], coordinator_of(slurm, job)
    slurm.site.slurm("scontrol", "suspend", handle)
    assert "is suspended" in slurm.status(job)["detail"]

    slurm.site.slurm("scontrol", "requeue", handle)
    slurm.site.slurm("scontrol", "release", handle)

    assert slurm.finish(child).lines("worker-0")[-1] == "attempt 2"
    assert not is_alive(coordinator)


@pytest.mark.slow
def test_a_job_resumes_after_slurm_finds_a_node_down(slurm):
    job = slurm.detach("[ $MUSTER_ATTEMPT$RANK = 21 ] && exit; " + CHECKPOINTING, "--workers", 2, "--tasks-per-node", 1)
    slurm.await_log(job, "up", times=2)

    slurm.site.slurm("scontrol", "update", "NodeName=node-2", "State=DOWN", "Reason=test")
    slurm.site.slurm("scontrol", "update", "NodeName=node-2", "State=RESUME")

    slurm("wait", job)
    assert slurm("logs").lines("worker-0")[-1] == "attempt 2 found saved-0"


def test_a_client_that_cannot_dial_the_coordinator_goes_through_staging(slurm):
    job = slurm.detach(CHECKPOINTING)
    slurm.await_log(job, "up")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}".encode()
        body = bytes([10, len(address)]) + address
        contact = b"muster slurm-contact 1\n" + hashlib.sha256(body).digest() + body
        (job_folder(slurm, job) / "contact").write_bytes(contact)
        assert "through staging" in slurm.status(job)["detail"]

        slurm("stop", job)

    assert (slurm.results(job) / "state/0").read_text() == "saved-0\n"


@pytest.fixture
def allocation(slurm):
    """Puts the client where `salloc` would: within two nodes of two cores, which its shell's step already holds."""
    shape = ["--nodes=2", "--ntasks=2", "--cpus-per-task=2"]
    command = ["salloc", "--quiet", *shape, "srun", "sh", "-c", "[ $SLURM_PROCID = 1 ] || { env; echo; }; cat"]
    with subprocess.Popen(
        command, env=slurm.variables, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as shell:
        given = dict(line.decode().strip().split("=", 1) for line in iter(shell.stdout.readline, b"\n"))
        slurm.variables |= {name: value for name, value in given.items() if name.startswith("SLURM")}
        yield given["SLURM_JOB_ID"]


def test_a_job_within_an_allocation_uses_it_and_leaves_it(slurm, allocation):
    run = slurm.shell("echo $SLURM_JOB_ID $SLURMD_NODENAME $OMP_NUM_THREADS", "--workers", 2)
    assert [run.lines(f"worker-{n}") for n in range(2)] == [[f"{allocation} node-{n} 2"] for n in (1, 2)]

    job = slurm.detach(CHECKPOINTING)
    slurm.await_log(job, "up")
    slurm("stop", job)

    assert (slurm.results(job) / "state/0").read_text() == "saved-0\n"
    assert "give --staging" in slurm.shell("true", "--staging", "../unseen", expect=125).err
    assert "allocation=new" in slurm.shell("true", "--workers", 5, expect=2).err
    fresh = slurm.shell("echo $SLURM_JOB_ID", "--engine-option", "allocation=new")
    assert int(fresh.lines("worker-0")[0]) > int(allocation)
    eventually(lambda: "muster" not in slurm.site.slurm("squeue", "--steps"), "the end of the steps")
    assert slurm.site.field(allocation, "State") == "RUNNING"


def test_a_users_own_batch_script_runs_a_job(slurm):
    with tempfile.TemporaryDirectory(dir=slurm.variables["MUSTER_TEST_SHARED_DIR"]) as home:
        shutil.copy(slurm.binary, f"{home}/muster")
        line = (
            f"export HOME={home}; mkdir code; cd code; ../muster run --on slurm --workers 2 sh -c 'echo $RANK > $RANK'"
        )

        slurm.site.slurm("sbatch", "--wait", "--nodes=2", f"--chdir={home}", "--wrap", line)

        assert sorted(path.read_text() for path in Path(home).glob("code/muster-runs/*/*")) == ["0\n", "1\n"]


def test_each_element_of_a_users_array_runs_in_its_own_allocation(slurm):
    with tempfile.TemporaryDirectory(dir=slurm.variables["MUSTER_TEST_SHARED_DIR"]) as home:
        shutil.copy(slurm.binary, f"{home}/muster")
        line = f"export HOME={home}; mkdir $SLURM_JOB_ID; cd $SLURM_JOB_ID; ../muster run --on slurm touch done"

        slurm.site.slurm("sbatch", "--array=1-2%1", f"--chdir={home}", "--wrap", line)

        eventually(lambda: queue(slurm) == "", "the array's end")
        assert len(list(Path(home).glob("*/muster-runs/*/done"))) == 2


def test_an_allocation_that_has_ended_is_named(slurm):
    assert "999999, which is not running" in slurm.shell("true", env={"SLURM_JOB_ID": "999999"}, expect=2).err
