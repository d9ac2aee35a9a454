"""An MIT Kerberos realm that keeps all its files in one folder."""

import secrets
from pathlib import Path

from tools import packages
from tools.cluster.daemons import Daemons
from tools.shell import output

REALM = "MUSTER.TEST"
LIFETIME = "365d"  # A cluster may be left up.

CLIENT_SETTINGS = """\
[libdefaults]
  default_realm = {realm}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  ticket_lifetime = {lifetime}
  udp_preference_limit = 1
[realms]
  {realm} = {{
    kdc = {address}
  }}
"""

KDC_SETTINGS = """\
[kdcdefaults]
  kdc_listen = {address}
  kdc_tcp_listen = {address}
[realms]
  {realm} = {{
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
    max_life = {lifetime}
    default_principal_flags = +preauth
  }}
[logging]
  default = STDERR
"""


class Realm:
    def __init__(self, folder: Path, client_settings: Path, port: int, daemons: Daemons) -> None:
        """Creates the realm and starts its KDC."""
        packages.install("krb5-admin-server", "krb5-kdc", "krb5-user")
        folder.mkdir()
        facts = {"realm": REALM, "lifetime": LIFETIME, "folder": folder, "address": f"127.0.0.1:{port}"}
        client_settings.write_text(CLIENT_SETTINGS.format_map(facts))
        (folder / "kdc.conf").write_text(KDC_SETTINGS.format_map(facts))
        self._env = {"KRB5_CONFIG": str(client_settings), "KRB5_KDC_PROFILE": str(folder / "kdc.conf")}
        output("/usr/sbin/kdb5_util", "create", "-s", "-P", secrets.token_hex(), env=self._env)
        daemons.start("kdc", ["/usr/sbin/krb5kdc", "-n"], self._env)

    def add(self, principal: str, keytab: Path) -> None:
        for request in (["addprinc", "-randkey"], ["ktadd", "-k", str(keytab)]):
            output("/usr/sbin/kadmin.local", *request, principal, env=self._env)

    def log_in(self, principal: str, keytab: Path, cache: Path) -> dict[str, str]:
        """Gives the variables of a user who has run `kinit`."""
        env = {"KRB5_CONFIG": self._env["KRB5_CONFIG"], "KRB5CCNAME": f"FILE:{cache}"}
        output("kinit", "-k", "-t", keytab, principal, env=env)
        return env
