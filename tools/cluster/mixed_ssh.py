"""The SSH cluster, with unlike hosts that QEMU plays. `--on ssh` uses node-1 and pi.

    pi       aarch64, with Debian's libraries, on node-3's disk and network
    old-pi   the same with glibc 2.17
    old-pc   on node-2's. Programs linked at a fixed address, as `muster` is, run on a processor without AVX.

Each login to one gets a user namespace with its own binfmt_misc (Linux 6.7), so the machine's stays as it is.
"""

import shutil
from pathlib import Path

from tools import aarch64, conda, packages
from tools.cache import cached
from tools.cluster import ssh
from tools.cluster.daemons import Daemons
from tools.shell import join, output

OLD_GLIBC = "sysroot_linux-aarch64=2.17"

# binfmt_misc's patterns for bytes 16 to 19 of an ELF header: its type and its machine.
AARCH64_PROGRAMS = r"16:\x02\x00\xb7\x00:\xfe\xff\xff\xff"
FIXED_X86_PROGRAMS = r"16:\x02\x00\x3e\x00:"

# This QEMU takes the path that it was given for /proc/self/exe, so a relative one fails in another folder.
STARTER = """\
#!/bin/sh
case $1 in /*) program=$1 ;; *) program=$PWD/$1 ;; esac
name=$2
shift 2
exec {qemu} -0 "$name" "$program" "$@"
"""


def start(folder: Path, daemons: Daemons) -> dict[str, str]:
    # Installed, it would register itself for the whole machine.
    qemu = cached("qemu", "qemu-user-static", lambda root: packages.unpack(root, "amd64", "qemu-user-static"))
    busybox = cached("aarch64-busybox", "busybox-static", lambda root: packages.unpack(root, "arm64", "busybox-static"))
    old = cached("aarch64-old-glibc", OLD_GLIBC, lambda prefix: conda.create(prefix, OLD_GLIBC))
    debian = aarch64.sysroot()
    libraries = {
        "pi": [debian / "lib/aarch64-linux-gnu", debian / "usr/lib/aarch64-linux-gnu"],
        "old-pi": [old / "aarch64-conda-linux-gnu/sysroot/lib64"],
    }

    exports = ssh.start(folder, daemons, hosts=["node-1 cpus=4 memory=8G", "pi cpus=2 memory=4G"])
    site = folder / "site"
    for name, sources in libraries.items():
        layer = _usr_layer(site / name, sources, busybox / "bin/busybox")
        overlay = join("mount", "-t", "overlay", "overlay", "-o", f"lowerdir={layer}:/usr", "/usr")
        _add_host(folder, name, 3, [_emulate(site, qemu / "usr/bin/qemu-aarch64-static", AARCH64_PROGRAMS), overlay])
    emulate = _emulate(site, qemu / "usr/bin/qemu-x86_64-static", FIXED_X86_PROGRAMS)
    _add_host(folder, "old-pc", 2, [emulate, "export QEMU_CPU=Nehalem"])
    return exports


def _usr_layer(layer: Path, libraries: list[Path], busybox: Path) -> Path:
    """What lies over /usr: the loader, the libraries, and a `uname` that QEMU answers."""
    target = layer / "lib/aarch64-linux-gnu"
    target.mkdir(parents=True)
    for library in (path for source in libraries for path in source.glob("*.so.*")):
        shutil.copy(library, target)
    (layer / "lib/ld-linux-aarch64.so.1").symlink_to("aarch64-linux-gnu/ld-linux-aarch64.so.1")
    (layer / "bin").mkdir()
    shutil.copy(busybox, layer / "bin/uname")
    return layer


def _emulate(site: Path, qemu: Path, pattern: str) -> str:
    starter = site / f"start-{qemu.name}"
    starter.write_text(STARTER.format(qemu=join(shutil.copy(qemu, site))))
    starter.chmod(0o755)
    rule = f":qemu:M:{pattern}:{starter}:P"
    return f"{join('printf', '%s', rule)} > /proc/sys/fs/binfmt_misc/register"


def _add_host(folder: Path, name: str, node: int, steps: list[str]) -> None:
    """Another name for a node, with a key whose logins take these steps first."""
    script, key, config = folder / f"site/{name}.sh", folder / "keys" / name, folder / "keys/config"
    first = ["set -e", f"hostname {name}", "mount -t binfmt_misc none /proc/sys/fs/binfmt_misc"]
    script.write_text("\n".join([*first, *steps, 'exec sh -c "$SSH_ORIGINAL_COMMAND"', ""]))
    output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)
    login = join("exec", "unshare", "--map-root-user", "--mount", "--uts", "sh", script)
    with (folder / "site/authorized-keys").open("a") as keys:
        keys.write(f'command="{login}" {key.with_suffix(".pub").read_text()}')
    config.write_text(f"Host {name}\n    HostName 10.77.0.{node}\n    IdentityFile {key}\n{config.read_text()}")
