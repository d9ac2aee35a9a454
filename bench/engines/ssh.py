"""`ssh` and `rsync`, to both hosts at once."""

import shlex
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.engines.engine import HOME, Shipping
from bench.engines.venv_pack import run_command
from tools import packages
from tools.cluster.ssh import server_programs
from tools.shell import join, output, remove


class Ssh(Shipping):
    kind = "ssh"
    starter = "ssh"
    carrier = "rsync"

    def __init__(self, exports: dict[str, str]) -> None:
        super().__init__(exports)
        self.nodes = self.nodes[:2]
        config = Path(exports["MUSTER_TEST_SSH_CONFIG"])
        self._ssh = [*shlex.split(exports["MUSTER_TEST_SSH_SWITCH"]), "ssh", "-F", str(config)]
        # For both sides. The default cipher is several times as slow, and the peer sends the most.
        config.write_text(f"Ciphers aes128-gcm@openssh.com\n{config.read_text()}")
        # Their banners break rsync.
        remove(*(node / "home" / name for node in self.nodes for name in (".bashrc", ".cshrc")))

    @staticmethod
    def install() -> None:
        packages.install("rsync")
        server_programs()

    def clear_staging(self) -> None:
        remove(self.nodes[0] / "home/.local/state/muster")

    def run_installed(self, script: str) -> str:
        return self._on_both(lambda host: self._run(host, run_command(script)))

    def run_packed(self, archive: Path, script: Path) -> str:
        def copy_and_run(host: str) -> str:
            output("rsync", "--whole-file", "--inplace", "--rsh", join(*self._ssh), archive, script, f"{host}:{HOME}/")
            return self._run(host, run_command(script.name, archive.name))

        return self._on_both(copy_and_run)

    def _run(self, host: str, command: str) -> str:
        return output(*self._ssh, "-n", host, f"cd {HOME} && {command}")

    def _on_both(self, run: Callable[[str], str]) -> str:
        with ThreadPoolExecutor() as pool:
            return "".join(pool.map(run, [node.name for node in self.nodes]))
