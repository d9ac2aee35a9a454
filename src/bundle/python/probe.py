"""Reports where this Python imports from, as NUL-separated keys and values."""

import os
import site
import sys


def report(key: str, *values: str) -> None:
    for value in values:
        sys.stdout.buffer.write(os.fsencode(key + "\0" + value + "\0"))


# A .pth file or a sitecustomize may have printed something already.
sys.stdout.flush()
sys.stdout.buffer.write(b"\0")
# Started through a link from elsewhere, Python may know its prefix only because it was compiled in.
is_at_home = sys.executable.startswith(sys.prefix + "/bin/")
report("executable", sys.executable if is_at_home else os.path.realpath(sys.executable))
report("base_executable", getattr(sys, "_base_executable", sys.executable))
report("home", getattr(sys, "_home", None) or "")
report("prefix", sys.prefix)
report("base_prefix", sys.base_prefix)
report("stdlib", os.__file__.rpartition("/")[0])
report("cache_tag", sys.implementation.cache_tag or "")
report("site", *(folder for folder in site.getsitepackages() if folder in sys.path))
if site.ENABLE_USER_SITE and site.getusersitepackages() in sys.path:
    report("user_base", site.getuserbase())
    report("site", site.getusersitepackages())
report("path", *(entry for entry in sys.path if isinstance(entry, str) and entry.startswith("/")))

# These are the finders that setuptools writes for editable installs.
for name, module in sorted(sys.modules.items()):
    if name.startswith("__editable__"):
        for package, source in getattr(module, "MAPPING", {}).items():
            report("mapped", package + "=" + source)
