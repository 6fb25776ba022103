"""TLS, logins, and the role that docs/guides/several-masters.md recommends."""

import json
import os

import pytest

from lab.etcd import Etcd, Member
from lab.idalloc import Idalloc
from lab.pki import issue
from lab.support import CHECKOUT, run, shell_blocks, wait_for, write

PASSWORD, WRONG_PASSWORD = "correct-horse-battery", "wrong-horse-battery"
ASSIGN = ("assign", "--group", "zk", "a")


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """NAME.crt and NAME.key for two authorities and what they have signed."""
    root = tmp_path_factory.mktemp("pki")
    issue(root, "ca")
    issue(root, "other-ca")
    for name in ("server", "root", "idalloc"):
        issue(root, name, "ca")
    issue(root, "elsewhere", "ca", ["127.0.0.9"])
    issue(root, "stranger", "other-ca")
    return root


@pytest.fixture
def start_tls(start_etcd, pki):
    def start(*flags, server="server"):
        own = [f"--cert-file={pki}/{server}.crt", f"--key-file={pki}/{server}.key"]
        mutual = ["--client-cert-auth", f"--trusted-ca-file={pki}/ca.crt"]
        ctl = [f"--cert={pki}/root.crt", f"--key={pki}/root.key", f"--cacert={pki}/ca.crt"]
        return start_etcd(flags=own + mutual, ctl_flags=[*ctl, *flags], scheme="https")

    return start


@pytest.fixture
def configured(tmp_path):
    """Makes a command with these `etcd:` settings. It traces, and fails if a secret shows."""

    def configure(etcd, prefix="idalloc", **settings):
        def idalloc(*words, **options):
            config = write(tmp_path / "config.yaml", json.dumps({"etcd": settings}, default=str))
            done = Idalloc(etcd.store(prefix))("-v", "--config", config, *words, **options)
            secrets = [PASSWORD, WRONG_PASSWORD]
            if key := settings.get("key_file"):
                secrets += key.read_text().splitlines()
            assert not [secret for secret in secrets if secret in done.stdout + done.stderr]
            return done

        return idalloc

    return configure


def tls(pki, name="idalloc", ca="ca"):
    files = {"cert_file": pki / f"{name}.crt", "key_file": pki / f"{name}.key"} if name else {}
    return files | {"ca_file": pki / f"{ca}.crt"}


def require_login(etcd, directory):
    """Runs the commands under "A least-privilege role" in the docs, and turns logins on."""
    page = (CHECKOUT / "docs/guides/several-masters.md").read_text()
    commands = shell_blocks(page.split("## A least-privilege role")[1])[0]
    write(directory / "etcd-password", PASSWORD + "\n")
    flags = " ".join([f"--endpoints={etcd.members[0].client_url}", *etcd.ctl_flags])
    script = f'cd {directory}; etcdctl() {{ command etcdctl {flags} "$@"; }}\n{commands}'
    run(["bash", "-ec", script], env=os.environ | {"ETCDCTL_API": "3"})
    etcd.ctl("user", "add", "root:root-password")
    etcd.ctl("user", "grant-role", "root", "root")
    etcd.ctl("auth", "enable")
    etcd.ctl_flags.append("--user=root:root-password")
    return etcd


def test_mutual_tls_admits_only_the_right_certificates(start_tls, configured, pki):
    etcd = start_tls()
    idalloc = configured(etcd, **tls(pki))
    idalloc("init")
    assert idalloc(*ASSIGN).stdout == "1\n"

    for wrong in (tls(pki, "stranger"), tls(pki, None), tls(pki, ca="other-ca")):
        # The server's refusal races with the first request; each order must read the same.
        for _ in range(10):
            refusal = configured(etcd, **wrong)(*ASSIGN, status=8).stderr
            assert "TLS with etcd failed" in refusal
            assert "ca_file, cert_file and key_file" in refusal
    assert "TLS" in configured(etcd)("--timeout", "2s", *ASSIGN, status=7).stderr
    mismatched = tls(pki) | {"key_file": pki / "stranger.key"}
    assert "a pair" in configured(etcd, **mismatched)(*ASSIGN, status=2).stderr


def test_a_certificate_for_another_host_is_refused(start_tls, configured, pki):
    etcd = start_tls("--insecure-skip-tls-verify", server="elsewhere")
    assert "not valid for name" in configured(etcd, **tls(pki))("init", status=8).stderr


def test_tls_settings_never_fall_back_to_plain_text(start_etcd, configured, pki):
    etcd = start_etcd()
    refusal = configured(etcd, **tls(pki))("--timeout", "2s", "init", status=None)
    assert refusal.returncode in (7, 8)
    assert "TLS" in refusal.stderr
    assert etcd.ctl("get", "--prefix", "/").stdout == ""


def test_a_certificates_common_name_is_a_login(start_tls, configured, pki, tmp_path):
    etcd = require_login(start_tls(), tmp_path)
    idalloc = configured(etcd, **tls(pki))
    idalloc("init")
    assert idalloc(*ASSIGN).stdout == "1\n"
    assert "permission denied" in configured(etcd, **tls(pki, "server"))("list", status=8).stderr


def test_a_password_admits_and_is_never_shown(start_etcd, configured, tmp_path):
    etcd = require_login(start_etcd(), tmp_path)
    inline = configured(etcd, user="idalloc", password=PASSWORD)
    inline("init")
    assert inline(*ASSIGN).stdout == "1\n"
    from_file = configured(etcd, user="idalloc", password_file="etcd-password")
    assert "assign 1 to a" in from_file("audit").stdout
    from_file("backup", "-")

    wrong = configured(etcd, user="idalloc", password=WRONG_PASSWORD)
    assert "invalid user ID or password" in wrong(*ASSIGN, status=8).stderr
    assert "invalid user ID or password" in wrong("pillar", "a", status=8).stdout
    assert "check the login" in configured(etcd)(*ASSIGN, status=8).stderr
    configured(etcd, user="idalloc", pasword=PASSWORD)(*ASSIGN, status=2)
    configured(etcd, user="idalloc", password={PASSWORD: PASSWORD})(*ASSIGN, status=2)
    in_url = Idalloc(etcd.store().replace("//", f"//idalloc:{PASSWORD}@"))
    assert PASSWORD not in in_url("-v", *ASSIGN, status=2).stderr


def test_the_documented_role_suffices_and_reaches_no_further(start_etcd, configured, tmp_path):
    etcd = require_login(start_etcd(), tmp_path)
    login = {"user": "idalloc", "password": PASSWORD}
    idalloc = configured(etcd, **login)
    idalloc("init")
    # Enough for nested transactions.
    idalloc("assign", "--group", "zk", "--from", "-", stdin="\n".join(map(str, range(255))))
    idalloc("release", "--group", "zk", "7")
    checked, backup = idalloc("check").stdout, idalloc("backup", "-").stdout
    etcd.ctl("del", "--prefix", "/idalloc/")
    idalloc("restore", "--current", "-", stdin=backup)
    assert idalloc("check").stdout == checked

    assert "permission denied" in configured(etcd, "idalloc2", **login)("init", status=8).stderr

    etcd.ctl("role", "grant-permission", "idalloc", "--prefix", "read", "/idalloc/")
    assert idalloc("get", "--group", "zk", "0").stdout == "1\n"
    assert idalloc("check").stdout == checked
    assert "permission denied" in idalloc(*ASSIGN, status=8).stderr
    # etcd does not check the nested transactions that carry a change of this size.
    many = "\n".join(f"web{n}" for n in range(255))
    idalloc("assign", "--group", "web", "--from", "-", stdin=many, status=8)
    assert idalloc("check").stdout == checked


def doctors_problems(idalloc, tmp_path):
    report = idalloc("--json", "doctor", "--salt-config", tmp_path, status=None).stdout
    return " ".join(check["message"] for check in json.loads(report)["checks"] if not check["ok"])


def test_the_documented_role_may_ask_for_the_status(start_etcd, configured, tmp_path):
    etcd = require_login(start_etcd(), tmp_path)
    idalloc = configured(etcd, user="idalloc", password=PASSWORD)
    idalloc("init")
    assert json.loads(etcd.ctl("get", "--print-value-only", "/idalloc/@cluster").stdout)[
        "raft_index"
    ]
    assert "only root" not in doctors_problems(idalloc, tmp_path)


@pytest.mark.full
def test_doctor_says_so_if_only_root_may_ask_for_the_status(configured, tmp_path, cleanup):
    etcd = cleanup.enter_context(Etcd(tmp_path / "etcd", version="3.6.11")).start()
    idalloc = configured(require_login(etcd, tmp_path), user="idalloc", password=PASSWORD)
    idalloc("init")
    assert f"{etcd.members[0].endpoint} tells only root" in doctors_problems(idalloc, tmp_path)

    etcd.ctl("user", "grant-role", "idalloc", "root")
    assert "only root" not in doctors_problems(idalloc, tmp_path)


def test_a_login_may_be_configured_before_logins_are_enabled(start_etcd, configured):
    idalloc = configured(start_etcd(), user="idalloc", password=PASSWORD)
    idalloc("init")
    assert idalloc(*ASSIGN).stdout == "1\n"


def test_a_version_1_certificate_is_named_as_the_fault(start_tls, configured, pki):
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", pki / "old.key"]
    request = run(["openssl", "req", "-new", "-subj", "/CN=old", *key]).stdout
    signer = ["-CA", pki / "ca.crt", "-CAkey", pki / "ca.key", "-out", pki / "old.crt"]
    run(["openssl", "x509", "-req", *signer], stdin=request)
    refusal = configured(start_tls(), **tls(pki, "old"))("init", status=None)
    assert "X.509 version 1" in refusal.stderr


def test_a_learner_that_is_listed_first_is_passed_over(start_etcd, tmp_path, cleanup):
    etcd = start_etcd()
    (voter,) = etcd.members
    learner = Member(tmp_path, "learner", "127.0.0.2", etcd.ports, "http", etcd.version)
    etcd.ctl("member", "add", "learner", "--learner", f"--peer-urls={learner.peer_url}")
    cluster = f"{voter.name}={voter.peer_url},learner={learner.peer_url}"
    learner.flags = [f"--initial-cluster={cluster}", "--initial-cluster-state=existing"]
    cleanup.callback(learner.kill)
    learner.start()
    status = ("endpoint", "status")
    wait_for(lambda: not etcd.ctl(*status, members=[learner], status=None).returncode, "a learner")

    idalloc = Idalloc(etcd.store(members=[learner, voter])).init()
    assert idalloc(*ASSIGN).stdout == "1\n"
