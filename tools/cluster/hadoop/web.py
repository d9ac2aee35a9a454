"""The daemons' REST interfaces."""

import getpass
import json
import urllib.request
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
        text = reply.read()
    return json.loads(text) if text.startswith(b"{") else None
