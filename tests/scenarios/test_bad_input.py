"""Each mistake gets its cause and its fix, and starts nothing."""

import pytest


@pytest.mark.parametrize(
    ("words", "cause", "fix"),
    [
        ("run", "nothing to run", "muster run [OPTIONS]"),
        ("run trian.py", "there is no file", "train.py"),
        ("run --wokers 2 train.py", "has no option --wokers", "--workers"),
        ("run --workers", "--workers: needs a value", "--workers N"),
        ("run --workers two train.py", "--workers: `two`", "whole number"),
        ("run --memory 4 train.py", "--memory: the size `4` has no unit", "G"),
        ("run --time 5 train.py", "--time: the duration `5` has no unit", "90s"),
        ("run --cpus wroker=1 train.py", "no role `wroker`", "worker"),
        ("run --on yran train.py", "no cluster or engine `yran`", "yarn"),
        ("run --python /no/python train.py", "/no/python", "--python"),
        ("run --file absent true", "there is no file or folder", "--mount"),
        ("run --file train.py:../x true", "no place within the working folder", "relative"),
        ("run --output-dir train.py/out true", "not a writable folder", "--output-dir"),
        ("run --memory 9999G true", "this machine has", "--memory"),
        ("run no-such-program", "no program `no-such-program`", "Check its name"),
        ("run --on yarn true", "no Hadoop configuration", "HADOOP_CONF_DIR"),
        ("train.py", "there is no command", "muster run train.py"),
        ("status", "no jobs yet", "muster run"),
        ("logs abc", "there is no job abc", "muster ps"),
    ],
)
def test_wrong_usage(local, small_python, words, cause, fix):
    local.write("train.py", "")

    error, hint = local(*words.split(), expect=2, env={"PATH": f"{small_python.parent}:/bin"}).err.splitlines()

    assert cause in error
    assert fix in hint
    assert local.jobs() == []


def test_an_unknown_setting_is_given_with_its_line(local):
    local.write("muster.toml", "workers = 2\n\nmax_restart = 1\n")

    refusal = local.shell("true", expect=2).err

    assert "muster.toml:3: max_restart: there is no such setting" in refusal
    assert "max-restarts" in refusal


def test_flags_stand_over_the_project_which_stands_over_the_user(local):
    local.write(
        "../.config/muster/config.toml", 'workers = 5\nps = 1\n[clusters.lab]\nengine = "local"\nmemory = "1G"\n'
    )
    local.write("muster.toml", 'on = "lab"\nworkers = 3\nps = 2\n')

    job = local.shell("true", "--ps", 4, "--dry-run", "--json").json()

    assert (job["on"], job["engine"]) == ("lab", "local")
    assert {name: role["count"] for name, role in job["roles"].items()} == {"chief": 1, "worker": 3, "ps": 4}
    assert job["roles"]["ps"]["memory_bytes"] == 1 << 30
    assert local.jobs() == []


def test_a_program_that_the_node_lacks_is_not_retried(shipping):
    run = shipping.run("--max-restarts", 3, "no-such-program", expect=127)

    assert "did not start: cannot run no-such-program" in run.err
    assert shipping.status(run.id)["attempt"] == 1
