"""`--file` and `--output-dir` in a real HDFS."""

import hashlib
import shutil
import subprocess
import sys
import uuid

import pytest
from hadoop_rig import own_site_files
from harness import eventually

from tools.cluster import secure_yarn
from tools.cluster.hadoop import web
from tools.paths import ROOT

LARGE = 40 << 20  # Several stretches of a download, and several pieces of an upload.


@pytest.fixture(params=["yarn", pytest.param("secure_yarn", marks=pytest.mark.slow)])
def hadoop(request, client_on):
    return client_on(request.param)


@pytest.fixture
def place():
    """Both clusters' users may write here."""
    return f"hdfs:///user/{secure_yarn.USER}/{uuid.uuid4().hex}"


def listing(client, url):
    """What a job sees of a folder in HDFS."""
    return client.shell("cd in; find . -type f | sort | xargs -d '\\n' grep '' /dev/null", "--file", f"{url}:in").lines(
        "worker-0"
    )


def test_results_go_to_hdfs_and_come_back_as_input(hadoop, place):
    written = hadoop.shell(
        f"mkdir -p 'a b/empty'; head -c {LARGE} /dev/urandom > 'a b/large'; : > nothing; sha256sum 'a b/large'",
        "--output-dir",
        place,
    )

    assert f"results in {place}" in written.err
    assert hadoop.status(written.id)["results"] == place
    assert list(hadoop.folder.iterdir()) == []
    read = hadoop.shell(
        "cd data; sha256sum 'a b/large' ../nothing; test -d 'a b/empty'",
        *("--workers", 2, "--file", f"{place}/:data", "--file", f"{place}/nothing"),
    )
    for task in ("worker-0", "worker-1"):
        assert read.lines(task) == [*written.lines("worker-0"), f"{hashlib.sha256().hexdigest()}  ../nothing"]
    assert hadoop.status(read.id)["results"] is None


@pytest.mark.parametrize(("settings", "mode"), [({}, "644"), ({"fs.permissions.umask-mode": "027"}, "640")])
def test_a_detached_job_delivers_by_itself(yarn, place, settings, mode):
    own_site_files(yarn, settings)
    job = yarn.detach("echo model > model; (umask 077; echo mine > private)", "--output-dir", place)
    url = yarn.variables["MUSTER_TEST_HDFS_WEB"] + "/webhdfs/v1" + place.removeprefix("hdfs://")

    eventually(lambda: yarn.status(job)["state"] == "succeeded", "the job's end")

    files = web.call(url, op="LISTSTATUS")["FileStatuses"]["FileStatus"]
    assert {file["pathSuffix"]: file["permission"] for file in files} == {"model": mode, "private": "600"}
    yarn("fetch", job, "--output-dir", "here")
    assert (yarn.folder / "here/model").read_text() == "model\n"
    yarn("rm", job)


def test_nothing_in_hdfs_is_lost_and_odd_names_arrive(yarn, place):
    yarn.shell("echo 1 > same; echo old > model", "--output-dir", place)
    second = yarn.shell("echo 1 > same; echo new > model; echo 2 > 10:30; ln -s model last; ln -s /etc/passwd away")

    for _ in range(2):
        yarn("fetch", second.id, "--output-dir", place)

    assert listing(yarn, place) == [
        "./10%3A30:2",
        "./away:/etc/passwd",
        "./last:new",
        "./model:new",
        "./model.before-1:old",
        "./same:1",
    ]


def test_a_local_job_reaches_hdfs_too(hadoop, place):
    hadoop("run", "--output-dir", place, "sh", "-c", "echo here > note")

    assert hadoop("run", "--file", f"{place}/note", "cat", "note").lines("worker-0") == ["here"]


def test_python_gets_the_url_of_its_results_on_a_site_without_yarn(yarn, place):
    site = shutil.copytree(yarn.variables["HADOOP_CONF_DIR"], yarn.home / "conf")
    (site / "yarn-site.xml").unlink()
    ours = {"HADOOP_CONF_DIR": str(site), "PYTHONPATH": f"{ROOT}/python", "MUSTER_BINARY": str(yarn.binary)}
    code = f"from muster._binary import run; print(run(['--output-dir', {place!r}, 'touch', 'note']).results)"

    shown = subprocess.check_output([sys.executable, "-c", code], cwd=yarn.folder, env=yarn.variables | ours, text=True)

    assert shown == f"{place}\n"


def test_another_engines_nodes_reach_hdfs_too(yarn, client_on, place):
    slurm = client_on("slurm")
    slurm.variables["HADOOP_CONF_DIR"] = yarn.variables["HADOOP_CONF_DIR"]

    slurm.shell("echo there > note", "--output-dir", place)

    assert listing(slurm, place) == ["./note:there"]


@pytest.mark.parametrize(
    ("flags", "cause", "fix"),
    [
        ("--file hdfs:///no/such/data", "/no/such/data", "hdfs dfs -ls"),
        ("--output-dir hdfs:///user/somebody/out", "Permission denied", "may write"),
        ("--file s3://bucket/data", "s3://bucket/data", "hdfs://"),
        ("--mount hdfs:///tmp", "URL", "--file"),
        ("--output-dir hdfs://", "not a folder", "hdfs://NAMENODE/PATH"),
    ],
)
def test_a_wrong_path_is_refused_before_submission(yarn, flags, cause, fix):
    stranger = {"HADOOP_USER_NAME": "stranger"}
    error, hint = yarn("run", *flags.split(), "true", expect=2, env=stranger).err.splitlines()

    assert cause in error
    assert fix in hint
    assert yarn.jobs() == []
