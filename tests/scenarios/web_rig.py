"""Starts `muster web`, and calls its API."""

import base64
import http.client
import json
import urllib.parse

from harness import PATIENCE, eventually, proc, processes_with

from tools import lab

ONE_TO_FIVE = {f"worker-{number}": number + 1 for number in range(5)}


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


class Web:
    def __init__(self, client, child, link):
        self.client, self.child, self.link = client, child, link
        self.url = urllib.parse.urlsplit(link)
        assert self.url.port, child.communicate()

    @classmethod
    def open(cls, client, *words, **options):
        child = client.start("web", *words, **options)
        return cls(client, child, child.stdout.readline().decode().strip())

    @classmethod
    def open_lab(cls, client, python, *words, **options):
        model = [lab.model(), "--prepare", lab.STEPS, "--python", python]
        return cls.open(client, *client.site.flags, *model, *words, **options).await_devices()

    def await_devices(self):
        eventually(lambda: all(device["state"] == "up" for device in self.devices().values()), "all devices up")
        return self

    def fetch(self, path, body=None, headers=None, method=None):
        """The status, the headers and the body. A path that is not absolute goes after the token."""
        connection = http.client.HTTPConnection("127.0.0.1", self.url.port, timeout=PATIENCE)
        data = json.dumps(body) if isinstance(body, dict) else body
        target = path if path.startswith("/") else self.url.path + path
        connection.request(method or ("GET" if body is None else "POST"), target, data, headers or {})
        with connection.getresponse() as reply:
            answer = reply.status, reply.headers, reply.read()
        connection.close()
        return answer

    def __call__(self, path, body=None, expect=200, **options):
        status, _, text = self.fetch(f"api/{path}", body, **options)
        assert status == expect, text
        return json.loads(text)

    def devices(self):
        return {device["name"]: device for device in self("lab")["devices"]}

    def run(self, picture, expect=200, **fields):
        return self("lab/runs", {"input": b64(picture), **fields}, expect)

    def worker(self, index):
        found = processes_with(f"MUSTER_JOB={self.client.jobs()[0]['id']}", f"MUSTER_INDEX={index}")
        return next(pid for pid in found if proc(pid, "cmdline").startswith(b"muster-model"))

    def close(self, expect=0):
        self.child.terminate()
        return self.client.finish(self.child, expect)
