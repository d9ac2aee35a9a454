"""What goes to the nodes, and what comes back."""

import os


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_results_merge_and_the_leader_stands(muster):
    muster.write("input", "unchanged")
    script = "mkdir out; echo same > out/common; echo $RANK > out/model; echo $RANK > only-$RANK"

    muster.shell(script, "--workers", 2, "--tasks-per-node", 1, "--output-dir", "../home")

    assert files_in(muster.home / "home") == {
        "out/common": "same\n",
        "out/model": "0\n",
        "out/model.worker-1": "1\n",
        "only-0": "0\n",
        "only-1": "1\n",
    }
    assert files_in(muster.folder) == {"input": "unchanged"}


def test_a_failed_job_still_brings_its_files(shipping):
    run = shipping.shell("head -c 80M /dev/urandom > big; sha256sum big > sum; exit 4", expect=4)

    assert os.system(f"cd {shipping.folder}/muster-runs/{run.id} && sha256sum --quiet -c sum") == 0


def test_results_never_overwrite(rehearsal):
    rehearsal.write("out/model", "mine")

    rehearsal.shell("echo new > model", "--output-dir", "out")

    assert sorted(files_in(rehearsal.folder / "out").values()) == ["mine", "new\n"]


def test_files_are_copied_and_mounts_are_used_in_place(muster):
    muster.write("../data/train.csv", "1,2\n")

    run = muster.shell(
        "cat in/train.csv data/train.csv; readlink os",
        "--file",
        "../data:in",
        "--file",
        "../data",
        "--mount",
        "/etc:os",
    )

    assert run.lines("worker-0") == ["1,2", "1,2", "/etc"]


def test_a_mount_that_the_node_lacks_is_named(muster):
    run = muster.shell("true", "--mount", "/no/such/data", expect=125)

    assert "cannot mount /no/such/data" in run.err


def test_ignored_files_and_secrets_stay_behind_and_are_named(shipping):
    shipping.write(".gitignore", "data/\n")
    shipping.write("data/train.csv", "1,2\n")
    shipping.write(".env", "TOKEN=1\n")

    run = shipping.shell("ls -A; cat data/train.csv", expect=1)

    assert run.lines("worker-0") == [".gitignore"]
    assert "not sent: .env" in run.err
    assert run.err.endswith("Send it with --file data.\n")


def test_a_local_job_with_an_output_folder_still_reads_ignored_data(local):
    local.write(".gitignore", "data/\n")
    local.write("data/train.csv", "1,2\n")

    local.shell("cp data/train.csv copy", "--output-dir", "out")

    assert files_in(local.folder / "out") == {"copy": "1,2\n"}


def test_code_is_frozen_at_submission(shipping):
    script = shipping.write("job.sh", "sleep 1; echo first\n")
    job = shipping.run("--detach", "sh", "job.sh").out.strip()

    script.write_text("echo second\n")

    assert shipping("logs", "-f", job).lines("worker-0") == ["first"]


def test_only_chosen_variables_travel_and_no_value_is_recorded(shipping):
    shipping.write("vars", "FROM_FILE='s3cret file'\r\n")
    ours = {"WANDB_API_KEY": "k", "MY_A": "s3cret", "OTHER": "o", "TF_CPP_MIN_LOG_LEVEL": "3"}
    shown = "$WANDB_API_KEY,${#MY_A},$OTHER,$TF_CPP_MIN_LOG_LEVEL,${#FROM_FILE}"
    script = f'echo "{shown}"; touch ~/x'

    run = shipping.shell(script, "-e", "MY_*", "--env-file", "vars", env=ours)

    assert run.lines("worker-0") == [",6,,3,11"]
    assert "not passed to the tasks: WANDB_API_KEY" in run.err
    state = [path for path in (shipping.home / ".local/state/muster/jobs").rglob("*") if path.is_file()]
    assert state
    assert not any(b"s3cret" in path.read_bytes() or path.stat().st_mode & 0o077 for path in state)


def test_cache_shows_and_trims_what_no_job_needs(rehearsal):
    def sizes(*words):
        stores = rehearsal("cache", *words, "--node-cache", rehearsal.home / "node", "--json").json()
        return {store["store"]: store["bytes"] for store in stores}

    (rehearsal.folder / "weights").write_bytes(os.urandom(1 << 20))
    job = rehearsal.detach("echo up; sleep 600")
    rehearsal.await_log(job, "up")
    assert sizes("trim", "--all")["staged code"] > 1 << 20

    rehearsal("stop")

    assert sizes("trim")["staged code"] > 1 << 20
    assert sizes("trim", "--all")["staged code"] == 0
    assert rehearsal("logs").lines("worker-0") == ["up"]
