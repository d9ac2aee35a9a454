"""Kerberos, protected RPC and HTTPS, on a real cluster that demands them."""

import re
import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import pytest
from hadoop_rig import Relay, name_node_bean, own_site_files, setting
from harness import eventually

from tools.cluster.hadoop import certificates, write_settings
from tools.cluster.secure_yarn import PRINCIPAL, SERVICE, USER

pytestmark = pytest.mark.slow


@pytest.fixture
def secure(client_on):
    return client_on("secure_yarn")


def check_a_job_runs(client, *flags):
    run = client.shell("echo hello; echo 1 > model", *flags)
    assert run.lines("worker-0") == ["hello"]
    assert (client.results(run.id) / "model").read_text() == "1\n"
    return run.id


def refusal(client, *flags, expect=125):
    error, hint = client.shell("true", *flags, expect=expect).err.splitlines()
    assert client.jobs() == []
    return error, hint


def kerberos_tool(client, *words, typed=""):
    return subprocess.run(words, env=client.variables, input=typed, text=True, capture_output=True).returncode == 0


def without_ticket(client):
    client.variables["KRB5CCNAME"] = str(client.home / "tickets")
    return client.home / "tickets"


@pytest.mark.parametrize(
    ("level", "quality"), [("authentication", "auth"), ("integrity", "auth-int"), ("privacy", "auth-conf")]
)
def test_each_protection_level_is_what_goes_over_the_wire(secure, level, quality):
    names = [f"yarn.resourcemanager.{service}address.first" for service in ("", "scheduler.")]
    client, master = relays = [Relay(setting(secure, name)) for name in names]
    own_site_files(secure, {"hadoop.rpc.protection": level, names[0]: client.address, names[1]: master.address})

    # The variable makes the submission longer than SASL's buffer.
    check_a_job_runs(secure, "-e", "LONG=" + "x" * 100_000)
    secure.close()

    for relay in relays:
        relay.close()
    assert re.search(rb",qop=([a-z-]+)", master.sent[0]).group(1).decode() == quality
    assert any(b"getQueueInfo" in sent for sent in client.sent) == (level != "privacy")
    assert any(b"registerApplicationMaster" in sent for sent in master.sent) == (level != "privacy")
    signed_pieces = max(len(re.findall(rb"\x05\x04[\x00\x04]\xff\x00\x0c", sent)) for sent in client.sent)
    assert (signed_pieces > 1) == (level == "integrity")


def test_a_keytab_and_a_lone_copy_of_the_binary_are_enough(secure):
    secure.binary = shutil.copy(secure.binary, secure.home)
    tickets = without_ticket(secure)
    shutil.copy(secure.variables["MUSTER_TEST_KEYTAB"], secure.folder / "my.keytab")

    job = check_a_job_runs(secure, "--engine-option", "keytab=my.keytab")

    assert secure("logs", job).lines("worker-0") == ["hello"]
    assert secure.site.application(secure.status(job))["user"] == USER
    assert not tickets.exists()


def test_staging_is_in_the_home_that_hdfs_gives_the_principal(secure):
    shown = secure.shell("true", "--dry-run").out

    assert f"{PRINCIPAL}@" in shown
    assert f"hdfs://{SERVICE}/user/{USER}/.muster/bin/" in shown


def test_hadoops_own_client_works_in_a_task_which_sees_no_other_secret(secure):
    script = """
        hdfs() { "$JAVA_HOME/bin/java" org.apache.hadoop.fs.FsShell "$@"; }
        echo saved | hdfs -put - $FOLDER/$MUSTER_JOB && hdfs -stat %u $FOLDER/$MUSTER_JOB
        ls "$LD_LIBRARY_PATH/libjvm.so" > /dev/null && cp "$HADOOP_TOKEN_FILE_LOCATION" tokens
    """

    run = secure.shell(script, "-e", f"FOLDER=/user/{USER}")

    assert run.lines("worker-0") == [USER]
    tokens = (secure.results(run.id) / "tokens").read_bytes()
    assert tokens.startswith(b"HDTS\0\1")
    assert tokens.endswith(f"ha-hdfs:{SERVICE}\0".encode())  # No secret follows the one token.
    password = tokens.partition(b"\x15HDFS_DELEGATION_TOKEN")[0][-16:]
    records = [path for path in (secure.home / ".local/state").rglob("*") if path.is_file()]
    assert records
    assert not any(password in path.read_bytes() for path in records)


def test_each_file_system_gets_a_token(secure):
    """The active NameNode also stands in for a second file system, which has no standby."""
    rpc, web = (setting(secure, f"dfs.namenode.{kind}-address.{SERVICE}.first") for kind in ("rpc", "https"))
    lone = {"dfs.namenode.rpc-address.lone": rpc, "dfs.namenode.https-address.lone": web}
    own_site_files(secure, {"dfs.nameservices": f"{SERVICE},lone", **lone})
    script = 'grep -ao "ha-hdfs:[a-z]*\\|127.0.0.1:[0-9]\\{5\\}" "$HADOOP_TOKEN_FILE_LOCATION" | sort -u'

    for flags in (["--staging", f"hdfs://{rpc}/user/{USER}/lone"], ["--engine-option", f"file-systems=hdfs://{rpc}"]):
        services = secure.shell(script, *flags).lines("worker-0")
        assert services == [rpc.replace("localhost", "127.0.0.1"), f"ha-hdfs:{SERVICE}"]


def test_a_time_limit_past_the_life_of_a_token_is_warned_of(secure):
    assert "tokens last 7d" in secure.shell("true", "--dry-run", "--time", "8d").err
    assert "tokens last" not in secure.shell("true", "--dry-run", "--time", "6d").err


def test_no_token_outlives_a_job(secure):
    def count():
        return name_node_bean(secure, "first", "FSNamesystem")["CurrentTokensCount"]

    before = count()

    check_a_job_runs(secure)

    eventually(lambda: count() <= before, "the cancelling of every token")


def test_a_missing_ticket(secure):
    without_ticket(secure)

    error, hint = refusal(secure)

    assert "no valid Kerberos ticket" in error
    assert "`kinit`" in hint


def test_an_expired_ticket(secure):
    without_ticket(secure)
    assert kerberos_tool(secure, "kinit", "-l", "2s", "-k", "-t", secure.variables["MUSTER_TEST_KEYTAB"], PRINCIPAL)
    eventually(lambda: not kerberos_tool(secure, "klist", "-s"), "the ticket's end")

    error, hint = refusal(secure)

    assert "expired" in error
    assert "`kinit`" in hint


def test_a_wrong_keytab(secure):
    stale = secure.home / "stale.keytab"
    entry = f"addent -password -p {PRINCIPAL} -k 1 -e aes256-cts\nlast year's\nwkt {stale}\n"
    assert kerberos_tool(secure, "ktutil", typed=entry)
    good = secure.variables["MUSTER_TEST_KEYTAB"]

    for keytab, more, cause in (
        (stale, [], "Preauthentication failed"),
        (secure.write("notes", "no keys here"), [], "holds no such key"),
        (good, ["--engine-option", "principal=bob"], "as bob with"),
    ):
        error, hint = refusal(secure, "--engine-option", f"keytab={keytab}", *more)
        assert cause in error
        assert str(keytab) in error
        assert "klist -k" in hint
    assert "No such file" in refusal(secure, "--engine-option", "keytab=absent", expect=2)[0]


def test_a_kdc_that_is_down(secure):
    settings = Path(secure.variables["KRB5_CONFIG"]).read_text()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        moved = re.sub(r"127.0.0.1:\d+", f"127.0.0.1:{closed.getsockname()[1]}", settings)
        secure.variables["KRB5_CONFIG"] = str(secure.write("../krb5.conf", moved))

        error, hint = refusal(secure, "--engine-option", f"keytab={secure.variables['MUSTER_TEST_KEYTAB']}")

    assert "Cannot contact any KDC" in error
    assert "KRB5_CONFIG" in hint


@pytest.mark.parametrize(
    ("settings", "cause", "fix"),
    [
        ({"hadoop.security.authentication": "simple"}, "SIMPLE authentication is not enabled", "demands Kerberos"),
        ({"yarn.resourcemanager.principal": "rm/_HOST@X"}, "says that it is yarn/localhost", "HADOOP_CONF_DIR"),
        ({"hadoop.ssl.client.conf": "none.xml"}, "is not trusted: unable to get local issuer", "ca=FILE"),
    ],
)
def test_site_files_that_do_not_fit(secure, settings, cause, fix):
    own_site_files(secure, settings)

    error, hint = refusal(secure)

    assert cause in error
    assert fix in hint


def test_a_certificate_for_another_host(secure):
    name = f"dfs.namenode.https-address.{SERVICE}.first"
    own_site_files(secure, {name: setting(secure, name).replace("localhost", "127.0.0.1")})

    error, hint = refusal(secure)

    assert "is not trusted: IP address mismatch" in error
    assert "as its certificate does" in hint


def test_a_named_authority_serves_the_nodes_too(secure):
    folder = own_site_files(secure, {"hadoop.ssl.client.conf": "none.xml"})
    authority = (folder / "ca.pem").read_text()
    (secure.home / "ca.crt").write_bytes(f"\ufeff{authority}".replace("\n", "\r\n").encode())
    (secure.home / "ca.cer").write_bytes(ssl.PEM_cert_to_DER_cert(authority))

    check_a_job_runs(secure, "--engine-option", "ca=~/ca.crt")
    secure.shell("true", "--dry-run", "--engine-option", "ca=~/ca.cer")
    assert "no certificate in" in secure.shell("true", "--engine-option", f"ca={folder}/krb5.conf", expect=2).err


def test_a_trust_store_in_pkcs12(secure):
    folder = own_site_files(secure)
    certificates.write_trust_store(folder / "trust.p12", "pkcs12", folder / "ca.pem")
    store = certificates.describe("client.truststore", folder / "trust.p12", "pkcs12")

    write_settings(folder / "ssl-client.xml", store)
    secure.shell("true", "--dry-run")

    write_settings(folder / "ssl-client.xml", store | {"ssl.client.truststore.password": "wrong"})
    assert "another password" in refusal(secure, expect=2)[0]
