"""venv-pack at its fastest setting, which is not to compress. Its default takes several times as long."""

from pathlib import Path

from bench.environments import cached_venv, copy_base_python
from bench.testbed import Testbed
from tools.shell import join, output

LENT_PYTHON = "/var/tmp/python"
FOLDER = "environment"


def program() -> Path:
    return cached_venv("bench-venv-pack", "3.14", "venv-pack") / "bin/venv-pack"


def lend_python(bed: Testbed, venv: Path) -> None:
    """venv-pack ships no interpreter. Muster does not use this one."""
    name = (venv / "bin/python").resolve().name
    for prefix in bed.on_nodes(LENT_PYTHON):
        copy_base_python(venv, prefix)
        # --python-prefix puts the version into a link that has it already.
        (prefix / "bin" / name.replace("python", name)).symlink_to(name)


def pack(venv: Path, archive: Path) -> None:
    # It writes to a temporary file first, which it would copy if that were on another disk.
    options = ["--quiet", "--compress-level", "0", "--python-prefix", LENT_PYTHON]
    output(program(), *options, "--prefix", venv, "--output", archive, env={"TMPDIR": str(archive.parent)})


def unpack(archive: Path, home: Path) -> None:
    output("sh", "-c", unpack_command(archive), cwd=home)


def unpack_command(archive: Path | str) -> str:
    return f"mkdir {FOLDER} && {join('tar', '--extract', '--file', archive, '-C', FOLDER)}"


def run_command(script: str, archive: str | None = None) -> str:
    """For a shell in the folder that has the script, and either the archive or what was unpacked from it."""
    run = f"{FOLDER}/bin/python {script}"
    return f"{unpack_command(archive)} && {run}" if archive else run
