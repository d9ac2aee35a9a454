"""`muster doctor`, which tries a cluster with a tiny real job."""


def failures(outcome):
    return [check for check in outcome.json() if not check["passed"]]


def test_a_sound_cluster_passes_and_nothing_is_left(muster):
    checks = muster("doctor", *muster.site.flags, "--json").json()

    subjects = [check["subject"].partition(" of ")[0] for check in checks]
    per_node = ["working folder", *["node cache"] * muster.site.ships, "network"]
    assert subjects == ["settings and cluster", "staging", *per_node * 2, "a real job"]
    assert all(check["passed"] for check in checks)
    assert muster.jobs() == []


def test_tasks_that_share_a_mesos_agent_are_not_passed_off_as_a_network(client_on):
    mesos = client_on("mesos")

    outcome = mesos("doctor", *mesos.site.flags, "--hosts", "node-1", "--workers", 2)

    assert "no node was checked but node-1;" in outcome.err


def test_wrong_settings_end_the_checks(local):
    local.write("muster.toml", 'memory = "8"')

    failure, fix = local("doctor", expect=1).out.splitlines()

    assert failure.startswith("FAILED  settings and cluster: ")
    assert "muster.toml:1" in failure
    assert "4G" in fix


def test_staging_that_cannot_be_written(rehearsal):
    blocked = rehearsal.write("file", "") / "staging"

    (failure,) = failures(rehearsal("doctor", "--ship", "--staging", blocked, "--json", expect=1))

    assert failure["subject"] == "staging"
    assert f"{blocked.parent}: Not a directory" in failure["message"]


def test_a_node_cache_that_others_can_write(rehearsal):
    cache = rehearsal.home / "cache"
    cache.mkdir()
    cache.chmod(0o777)

    found = failures(rehearsal("doctor", "--ship", "--node-cache", cache, "--json", expect=1))

    assert len(found) == 2
    assert all("chmod go-w" in failure["hint"] for failure in found)


def test_a_mount_that_the_nodes_lack(rehearsal):
    (failure,) = failures(rehearsal("doctor", "--ship", "--mount", "/no/such/data", "--json", expect=1))

    assert "/no/such/data" in failure["message"]
    assert rehearsal.jobs() == []
