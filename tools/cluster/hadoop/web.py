"""The daemons' REST interfaces."""

import getpass
import json
import os
import subprocess
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

_without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(url: str, method: str = "GET", body: object = None, **query: str) -> Any:
    request = urllib.request.Request(
        f"{url}?{urlencode({'user.name': getpass.getuser(), **query})}",
        method=method,
        data=None if body is None else json.dumps(body).encode(),
        headers={"Accept": "application/json", "Content-Type": "application/json"},
    )
    with _without_proxy.open(request, timeout=60) as reply:
        return _parse(reply.read())


def call_with_kerberos(login: Mapping[str, str], authority: Path, url: str, method: str = "GET", **query: str) -> Any:
    """Raises OSError on any failure, as `call` does."""
    options = ["--disable", "--silent", "--show-error", "--fail", "--noproxy", "*", "--negotiate", "--user", ":"]
    command = ["curl", *options, "--cacert", str(authority), "--request", method, f"{url}?{urlencode(query)}"]
    done = subprocess.run(command, env={**os.environ, **login}, capture_output=True)
    if done.returncode != 0:
        raise OSError(f"{url}: {done.stderr.decode()}")
    return _parse(done.stdout)


def _parse(text: bytes) -> Any:
    return json.loads(text) if text.startswith(b"{") else None
