"""The examples for Ansible, Prometheus, provisioning and Auto Scaling."""

import json
import re
import shutil

import pytest

from lab.shell import Shell
from lab.support import CHECKOUT, run

pytestmark = pytest.mark.full

EXAMPLES = CHECKOUT / "examples"
WRITE_MYID = EXAMPLES / "provisioning/write-myid"
ALERTS = EXAMPLES / "prometheus/alerts.yml"


@pytest.fixture
def shell(tmp_path, idalloc):
    return Shell(tmp_path, idalloc)


def test_ansible_sees_groups_and_ids(shell, idalloc):
    idalloc("assign", "--group", "zk", "zk-a", "--address", "10.0.0.1")
    for minion in ("zk[1:3]", "{{ 6 * 7 }}"):
        idalloc("assign", "--group", "zk", minion)
    idalloc("assign", "--group", "kafka", "zk-a", "--id", "7")
    idalloc.set_group("empty")

    inventory = json.loads(shell("ansible-inventory", "--list").stdout)
    assert inventory["zk"]["hosts"] == ["zk-a", "zk[1:3]"]
    assert inventory["kafka"]["hosts"] == ["zk-a"]
    message = "msg='{{ idalloc.zk.id }} {{ idalloc.zk.address }} {{ idalloc.kafka.id }}'"
    assert '"1 10.0.0.1 7"' in shell("ansible", "kafka", "-m", "debug", "-a", message).stdout


def test_ansible_stops_if_the_store_is_gone(shell, idalloc):
    shutil.rmtree(idalloc.store)
    assert "there is no store" in " ".join(
        shell("ansible-inventory", "--list", status=1).stderr.split()
    )


def test_metrics_are_well_formed_and_feed_every_alert(shell, idalloc, tmp_path):
    idalloc.set_group("zk", kind="zookeeper", voters=3, range="1-9")
    for minion in "abc":
        idalloc("assign", "--group", "zk", minion)
    idalloc("release", "--group", "zk", "c")
    idalloc("reconcile", "--inventory", "-", stdin="a\n")
    shell(EXAMPLES / "prometheus/write-metrics", tmp_path)

    text = (tmp_path / "idalloc.prom").read_text()
    run(["promtool", "check", "metrics"], stdin=text)
    samples = dict(re.findall(r'^idalloc_(\w+)(?:{group="zk"})? (\d+)$', text, re.MULTILINE))
    wanted = {"ids_used": "2", "ids_free": "6", "ids_missing": "1", "ids_cooling": "1"}
    assert samples.items() >= (wanted | {"roster_unsettled": "1", "up": "1"}).items()

    # Some gauges need a published roster.
    idalloc.set_group("founded", voters=1)
    idalloc("assign", "--group", "founded", "a", "--address", "10.0.0.1")
    shell(EXAMPLES / "prometheus/write-metrics", tmp_path)
    gauges = re.findall(r"^idalloc_(\w+)", (tmp_path / "idalloc.prom").read_text(), re.MULTILINE)
    assert set(re.findall(r"idalloc_(\w+)", ALERTS.read_text())) <= set(gauges)


def test_metrics_of_a_lost_store_replace_the_old_ones(shell, idalloc, tmp_path):
    shell(EXAMPLES / "prometheus/write-metrics", tmp_path)
    shutil.rmtree(idalloc.store)
    shell(EXAMPLES / "prometheus/write-metrics", tmp_path, status=8)

    (file,) = tmp_path.glob("idalloc.prom*")
    run(["promtool", "check", "metrics"], stdin=file.read_text())
    assert re.findall(r"^\w.*", file.read_text(), re.MULTILINE) == ["idalloc_up 0"]


def test_alerts_pass_their_unit_tests():
    assert "SUCCESS" in run(["promtool", "check", "rules", ALERTS]).stdout
    assert "SUCCESS" in run(["promtool", "test", "rules", ALERTS.with_suffix(".test.yml")]).stdout


def test_write_myid_repeats_and_never_changes_an_id(shell, idalloc, tmp_path):
    # On Debian, it is a link.
    myid = tmp_path / "myid"
    myid.symlink_to("conf.myid")
    myid.write_text("replace this text with the cluster-unique zookeeper's instance id (1-255)\n")
    idalloc("assign", "--group", "zk", "zk-a")
    for _ in range(2):
        shell(WRITE_MYID, myid, "--group", "zk", "zk-b")
        assert (tmp_path / "conf.myid").read_text() == "2\n"
    shell(WRITE_MYID, tmp_path / "planned", "--group", "zk", "zk-d", "--dry-run")
    assert not list(tmp_path.glob("planned*"))

    # The file is now on a clone of that machine.
    shell(WRITE_MYID, myid, "--group", "zk", "zk-c", status=4)
    assert myid.read_text() == "2\n"
    assert idalloc.ids("zk") == {"zk-a": 1, "zk-b": 2}


@pytest.mark.parametrize(
    ("statuses", "status", "calls"), [("7 9 0", 0, 3), ("7 5 0", 5, 2), ("7 " * 30, 7, 20)]
)
def test_write_myid_retries_only_what_can_pass(shell, tmp_path, statuses, status, calls):
    myid, log = tmp_path / "myid", tmp_path / "calls"
    shell.add_command("sleep", "")
    answer = f'set -- {statuses}; shift "$(wc -l < {log})"; echo >> {log}; exit "$1"'
    shell.add_command("idalloc", f"touch {log}; {answer}")

    shell(WRITE_MYID, myid, "--group", "zk", "zk-a", status=status)
    assert log.read_text().count("\n") == calls


class AutoScaling:
    """Stands in for `aws`, in an account where zk1 runs on i-1 and zk2 on i-2."""

    def __init__(self, shell, root):
        self._shell, self.log = shell, root / "aws.log"

    def send(self, transition="TERMINATING", then="terminated", completes=True, status=0, **more):
        """Sends i-2's event. It runs until it has been waited for, and is in state `then` after."""
        self.log.write_text("")
        self._shell.add_command(
            "aws",
            f"""echo "$*" >> {self.log}
            state=running; grep -q 'wait.* i-2$' {self.log} && state={then}
            case $2 in
              complete-lifecycle-action) {str(completes).lower()} ;;
              wait) [ $state = terminated ] || exit 255 ;;
              describe-instances) bash {CHECKOUT}/tests/data/cloud/ec2 \\
                zk1:i-1:running:10.0.0.1 zk2:i-2:$state:10.0.0.2 ;;
            esac""",
        )
        detail = {
            "LifecycleTransition": f"autoscaling:EC2_INSTANCE_{transition}",
            "EC2InstanceId": "i-2",
            "AutoScalingGroupName": "zk",
            "LifecycleHookName": "idalloc",
            "LifecycleActionToken": "token-1",
        }
        command = [EXAMPLES / "provisioning/on-termination", "--group", "zk"]
        self._shell(*command, stdin=json.dumps({"detail": detail | more}), status=status)


@pytest.fixture
def auto_scaling(shell, idalloc, tmp_path):
    for n in (1, 2):
        idalloc("assign", "--group", "zk", f"zk{n}", "--instance", f"i-{n}")
    return AutoScaling(shell, tmp_path)


def test_a_termination_frees_the_id_once_the_instance_is_gone(auto_scaling, idalloc):
    auto_scaling.send(then="shutting-down", status=255)
    assert "--lifecycle-action-token token-1" in auto_scaling.log.read_text()
    assert idalloc.ids("zk") == {"zk1": 1, "zk2": 2}

    for _ in range(2):
        auto_scaling.send(completes=False)
        assert idalloc.ids("zk") == {"zk1": 1}
    (release,) = (record for record in idalloc.audit() if record["action"] == "release")
    assert "Auto Scaling terminated i-2" in release["reason"]


def test_a_launch_event_is_left_alone(auto_scaling, idalloc):
    auto_scaling.send("LAUNCHING")
    assert auto_scaling.log.read_text() == ""
    assert idalloc.ids("zk") == {"zk1": 1, "zk2": 2}


def test_an_instance_that_returns_to_the_warm_pool_is_let_go_and_keeps_its_id(
    auto_scaling, idalloc
):
    auto_scaling.send(then="stopped", Destination="WarmPool")
    assert "complete-lifecycle-action" in auto_scaling.log.read_text()
    assert idalloc.ids("zk") == {"zk1": 1, "zk2": 2}
