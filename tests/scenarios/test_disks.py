"""Disks that are full, or forbid programs. Each test mounts a real one, seen only by its own job."""

import os
import subprocess

import pytest


@pytest.fixture
def on_disk(local):
    def run(options, *words):
        disk = local.home / "disk"
        disk.mkdir()
        mount = f'mount -t tmpfs -o {options},mode=700 none {disk} && exec "$@"'
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
        command = [*unshare, "sh", "-c", mount, "sh", local.binary, "run", "--ship", *words]
        run = subprocess.run(command, cwd=local.folder, env=local.variables, capture_output=True, text=True)
        assert run.returncode == 125, run.stderr
        return run.stderr.partition("error: ")[2]

    return run


def test_a_noexec_node_cache(on_disk, small_python):
    error = on_disk("noexec", "--node-cache", "../disk/cache", "--python", small_python, "true")

    assert "noexec" in error
    assert "node-cache" in error


def test_a_full_node_cache(on_disk, small_python):
    error = on_disk("size=1m", "--node-cache", "../disk/cache", "--python", small_python, "true")

    assert "space" in error
    assert "hint: " in error


def test_full_staging(on_disk, local):
    (local.folder / "weights").write_bytes(os.urandom(4 << 20))

    error = on_disk("size=1m", "--staging", "../disk", "true")

    assert "No space left on device" in error
    assert "Free some space" in error


def test_results_that_cannot_be_saved_fail_the_job(on_disk):
    error = on_disk("size=1m", "--staging", "../disk", "sh", "-c", "head -c 4M /dev/urandom > model")

    assert "its files could not be saved" in error
