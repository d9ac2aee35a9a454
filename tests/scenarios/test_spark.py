"""What is special to Spark: its driver, its executors, and a user's own session."""

import os
import shutil
import signal
import socket
from pathlib import Path

import pytest
from harness import Client, ancestors_in_role, eventually, is_alive, parent_of, proc, processes_with
from notebook import Notebook
from sites.spark import open_site

from tools import packages
from tools.cluster import spark as spark_cluster

SERVE = "echo up; exec sleep 600"


@pytest.fixture
def spark(client_on):
    return client_on("spark")


def option(text):
    return ["--engine-option", text]


def standby_of(job, index):
    task = min(processes_with(f"MUSTER_JOB={job}", f"MUSTER_INDEX={index}"))
    return ancestors_in_role(task, "engine")[0]


def coordinator_of(client, job):
    return int(client.status(job)["handle"].partition(".")[0])


def driver_of(client, job):
    coordinator = coordinator_of(client, job)
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    (driver,) = (pid for pid in pids if b"SparkSubmit" in proc(pid, "cmdline") and parent_of(pid) == coordinator)
    return driver


def configure(client, lines):
    """The cluster's spark-defaults.conf with more lines, as a variable."""
    folder = shutil.copytree(client.variables["SPARK_CONF_DIR"], client.home / "conf")
    with (folder / "spark-defaults.conf").open("a") as file:
        file.write(lines)
    return {"SPARK_CONF_DIR": str(folder)}


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.mark.parametrize(
    ("flags", "variables", "cause", "fix"),
    [
        ("--workers 7", {}, "needs 7 slots, each of 1 core and 2G, plus 512M for its executor, and", "--workers"),
        ("--cpus 5", {}, "no Spark worker can hold a slot of 5 cores", "--cpus"),
        ("--memory 8G", {}, "the one with the most memory has 4 cores", "--memory"),
        ("", {"SPARK_HOME": ""}, "no spark-submit on PATH", "SPARK_HOME"),
        ("", {"SPARK_HOME": "/etc"}, "/etc, which has no bin/spark-submit", "bin and jars"),
        ("", {"SPARK_CONF_DIR": "/no/conf"}, "no Spark master is named", "master=spark://"),
        ("--engine-option master=head:7077", {}, "no Spark master", "spark://HOST:PORT"),
        ("--engine-option master=spark://127.0.0.1", {}, "not a host and a port", ":7077"),
        ("--engine-option spark.dynamicAllocation.enabled=true", {}, "Muster sets it", "no barrier stage"),
        ("--engine-option spark.authenticate.secret=x", {}, "a secret does not belong", "spark-defaults.conf"),
        ("--engine-option queue=x", {}, "no such option", "`spark.`"),
        ("--hosts node-1", {}, "chooses the hosts", "--hosts"),
    ],
)
def test_what_cannot_run_is_refused_before_spark_starts(spark, flags, variables, cause, fix):
    error, hint = spark.shell("true", *flags.split(), env=variables, expect=2).err.splitlines()

    assert cause in error
    assert fix in hint
    assert spark.jobs() == []


def test_a_master_that_is_down_is_named_and_another_may_stand_in(spark, closed_port):
    down = f"spark://127.0.0.1:{closed_port}"
    up = spark.variables["MUSTER_TEST_SPARK_MASTER"].removeprefix("spark://")

    assert f"master {down} does not answer" in spark.shell("true", *option(f"master={down}"), expect=125).err
    assert "room for 6" in spark.shell("true", *option(f"master={down},{up}"), "--workers", 7, expect=2).err
    assert spark.jobs() == []


def test_a_dry_run_shows_the_command_and_finds_spark_on_the_path(spark):
    home = spark.variables["SPARK_HOME"]
    flags = ["--workers", 2, "--cpus", 2, "--memory", "1G", "--queue", "q", *option("spark.app.name=a b")]

    run = spark.shell("true", "--dry-run", *flags, env={"SPARK_HOME": "", "PATH": f"{home}/bin:/bin"})

    for words in (f"{home}/bin/spark-submit", "'spark.app.name=a b'", "cores.max=4", "executor.memory=1536m"):
        assert words in run.out
    assert "--queue has no effect" in run.err
    assert spark.jobs() == []


def test_a_failure_of_spark_submit_is_given_in_its_words(spark):
    assert "/no/java/bin/java: No such file" in spark.shell("true", env={"JAVA_HOME": "/no/java"}, expect=125).err


def test_a_property_that_spark_refuses_is_given_in_its_words(spark):
    run = spark.shell("true", *option("spark.scheduler.mode=SIDEWAYS"), expect=125)

    assert "SIDEWAYS" in run.err.partition("error: ")[2]


def test_a_killed_executor_is_replaced_while_the_others_keep_their_files_and_no_secret_is_logged(spark):
    events = spark.home / "events"
    events.mkdir()
    logging = f"spark.eventLog.enabled true\nspark.eventLog.dir file://{events}\nspark.eventLog.compress false\n"
    site = configure(spark, logging + "spark.dynamicAllocation.enabled true\n")
    script = f"echo $MUSTER_ATTEMPT$MUSTER_VOUCHER >> tries-$RANK; [ $MUSTER_ATTEMPT = 2 ] || {{ {SERVE}; }}"
    flags = ["--workers", 2, "--max-restarts", 1, "-e", "TOKEN=s3cret"]
    job = spark.shell(script, "--detach", *flags, env=site).out.strip()
    spark.await_log(job, "up", times=2)
    standby = standby_of(job, 1)
    processes = {standby, *spark.processes(job)}
    variables = dict(entry.partition(b"=")[::2] for entry in proc(standby, "environ").split(b"\0"))
    token = variables[b"MUSTER_VOUCHER"].partition(b".")[0]

    os.kill(parent_of(standby), signal.SIGKILL)

    spark("wait", job)
    assert "executor" in spark("logs", job).err.partition("was lost: ")[2]
    assert (spark.results(job) / "tries-0").read_text() == "1\n2\n"
    spark.check_ended(job, "succeeded", processes)
    logs = [path for path in events.rglob("*") if path.is_file()] + spark.site.leftovers("work/*/*/std*")
    shown = b"".join(path.read_bytes() for path in logs)
    assert b"SparkListenerJobStart" in shown
    assert token not in shown
    assert b"s3cret" not in shown


@pytest.mark.parametrize(
    ("victim", "cause"),
    [(coordinator_of, "its coordinator has gone"), (driver_of, "Spark's driver was killed by SIGKILL")],
)
def test_a_killed_coordinator_or_driver_gives_everything_back(spark, victim, cause):
    job = spark.detach(SERVE)
    spark.await_log(job, "up")
    standby = standby_of(job, 0)
    processes = {driver_of(spark, job), standby, parent_of(standby), *spark.processes(job)}

    os.kill(victim(spark, job), signal.SIGKILL)

    assert cause in spark("wait", job, expect=125).err
    spark.check_ended(job, "failed", processes)


def test_a_job_that_could_not_be_checked_says_what_it_waits_for_and_can_be_stopped(spark, closed_port):
    run = spark.shell("true", "--detach", "--cpus", 5, *option(f"spark.master.ui.port={closed_port}"))
    job = run.out.strip()
    assert "could not check that Spark's workers can hold the job" in run.err
    eventually(lambda: "has given 0 of 1 slot" in spark.status(job)["detail"], "the reason")

    spark("stop", job)

    spark.check_ended(job, "stopped")


@pytest.fixture(scope="class")
def notebook(binary, cluster):
    site = open_site(cluster("spark"))
    client = Client(binary, site, site.client_folder / f"notebook-{os.getpid()}")
    notebook = Notebook(client, site.variables["MUSTER_TEST_SPARK_PACKAGES"])
    notebook.make_session(app_name="notebook", cores_max=2, ui_enabled="false")
    yield notebook
    client.close()
    notebook.close()
    eventually(lambda: not site.application("notebook"), "the session's end")
    shutil.rmtree(client.home)


class TestInASparkSession:
    def test_a_script_runs_and_its_results_come_home(self, notebook, small_python):
        script = "import os, sys; open('out-' + os.environ['RANK'], 'w').write(os.environ['A'] + sys.argv[1]); print(7)"
        notebook.client.write("train.py", script)
        options = f"workers=2, env={{'A': 'a b'}}, python={str(small_python)!r}"

        results = Path(notebook(f"muster.spark.run(spark, 'train.py', '--lr', {options}).results")["value"])

        assert {path.name: path.read_text() for path in results.iterdir()} == {"out-0": "a b--lr", "out-1": "a b--lr"}
        assert "worker-1 | 7\n" in notebook.log.read_text()
        notebook.check_usable()

    def test_a_failure_is_raised_with_its_code(self, notebook):
        answer = notebook("muster.spark.run(spark, 'sh', '-c', 'echo upside down >&2; exit 7')")

        assert (answer["raised"], answer["code"]) == ("Error", 7)
        assert "exited with code 7\n  upside down" in answer["message"]

    @pytest.mark.parametrize(
        ("options", "cause"),
        [("workers=3", "needs 3 slots, and the SparkSession has 2"), ("cpus=2", "spark.task.cpus=2")],
    )
    def test_too_much_is_refused(self, notebook, options, cause):
        answer = notebook(f"muster.spark.run(spark, 'true', {options})")

        assert answer["code"] == 2
        assert cause in answer["message"]

    def test_an_interrupt_stops_the_job_and_lets_it_save(self, notebook):
        job = notebook.start_job("trap 'echo saved > last; exit' TERM; echo up; sleep 600 & wait")
        processes = {standby_of(job, 0), *notebook.client.processes(job)}

        notebook.process.send_signal(signal.SIGINT)

        answer = notebook.answer()
        assert answer["raised"] == "KeyboardInterrupt"
        assert notebook.client.status(job)["state"] == "stopped"
        assert (notebook.client.results(job) / "last").read_text() == "saved\n"
        eventually(lambda: not any(map(is_alive, processes)), "the end of every process")
        notebook.check_usable()

    def test_cancelling_its_group_in_spark_ends_the_job(self, notebook):
        notebook("spark.sparkContext.setJobGroup('cell', 'a cell', interruptOnCancel=True)")
        notebook("signal.signal(signal.SIGUSR1, lambda *_: spark.sparkContext.cancelJobGroup('cell'))")
        job = notebook.start_job(SERVE)
        processes = notebook.client.processes(job)

        notebook.process.send_signal(signal.SIGUSR1)

        assert "cancelled" in notebook.answer()["message"]
        eventually(lambda: not any(map(is_alive, processes)), "the end of every process")
        notebook.check_usable()

    def test_a_later_session_in_the_same_jvm_works_too(self, notebook):
        notebook("muster.spark.run(spark, 'true', dry_run=True), spark.stop()")
        notebook.make_session(app_name="notebook", cores_max=1)

        assert notebook("muster.spark.run(spark, 'true')")["value"].startswith("Job(id=")

    def test_a_stopped_session_and_dynamic_allocation_are_explained(self, notebook):
        notebook("spark.stop()")
        assert "has been stopped" in notebook("muster.spark.run(spark, 'true')")["message"]

        notebook.make_session(app_name="notebook", dynamicAllocation_enabled="true")

        assert "dynamicAllocation.enabled=false" in notebook("muster.spark.run(spark, 'true')")["message"]


@pytest.mark.slow
def test_spark_connect_is_explained(local, closed_port):
    pyspark = spark_cluster.packages(spark_cluster.CONNECT_RELEASE, "spark-connect")
    local.variables["SPARK_HOME"] = str(pyspark / "pyspark")  # It exits if its search for one fails.
    notebook = Notebook(local, pyspark)
    session = f"SparkSession.builder.remote('sc://127.0.0.1:{closed_port}').create()"

    answer = notebook(f"muster.spark.run({session}, 'true')")

    notebook.process.kill()
    notebook.close()
    assert "Spark Connect session" in answer["message"]


@pytest.mark.slow
def test_the_same_jar_runs_on_spark_3(local):
    packages.install("openjdk-17-jre-headless")
    variables = {
        "SPARK_HOME": str(spark_cluster.packages(spark_cluster.OLDEST_RELEASE, "spark-3") / "pyspark"),
        "JAVA_HOME": str(next(Path("/usr/lib/jvm").glob("java-17-openjdk-*"))),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    flags = ["--on", "spark", *option("master=local[2]"), "--node-cache", local.home / "cache"]

    assert local.shell("echo $RANK", *flags, "--workers", 2, env=variables).lines("worker-1") == ["1"]
    assert "has given 2 of 3 slots" in local.shell("true", *flags, "--workers", 3, env=variables, expect=125).err
