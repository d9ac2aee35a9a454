"""A site's own certificate authority, and the stores in which Hadoop keeps certificates."""

from pathlib import Path

from tools.cluster.hadoop import Settings, write_settings
from tools.shell import output, require

PASSWORD = "not-a-secret"


def issue(private: Path, site: Path) -> None:
    """Writes ssl-server.xml and ssl-client.xml, the stores that they name, and ca.pem into `site`."""
    private.mkdir()
    authority, keys, trust = site / "ca.pem", site / "server.p12", site / "trust.jks"
    create = ["openssl", "req", "-x509", "-noenc", "-days", "365", "-newkey", "ec", "-pkeyopt", "group:P-256"]
    output(*create, "-subj", "/CN=Test authority", "-keyout", "ca.key", "-out", authority, cwd=private)
    server = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    server += ["-addext", "basicConstraints=CA:FALSE", "-keyout", "server.key", "-out", "server.pem"]
    output(*create, *server, "-CA", authority, "-CAkey", "ca.key", cwd=private)
    pack = ["-export", "-in", "server.pem", "-inkey", "server.key", "-passout", f"pass:{PASSWORD}"]
    output("openssl", "pkcs12", *pack, "-out", keys, cwd=private)
    write_trust_store(trust, "jks", authority)
    write_settings(site / "ssl-server.xml", describe("server.keystore", keys, "pkcs12"))
    write_settings(site / "ssl-client.xml", describe("client.truststore", trust, "jks"))


def write_trust_store(store: Path, kind: str, certificate: Path) -> None:
    options = ["-importcert", "-noprompt", "-storetype", kind, "-storepass", PASSWORD]
    output(require("keytool", "Java 25"), *options, "-keystore", store, "-file", certificate)


def describe(role: str, store: Path, kind: str) -> Settings:
    return {f"ssl.{role}.location": store, f"ssl.{role}.type": kind, f"ssl.{role}.password": PASSWORD}
