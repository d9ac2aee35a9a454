import json
import os
import shlex
import signal
import socket

import pytest
from harness import eventually, is_alive, processes_with

SCRIPT = """
    import sys
    import tensorflow as tf

    spec = tf.distribute.cluster_resolver.TFConfigClusterResolver().cluster_spec()
    with tf.Graph().as_default():
        with tf.device("/job:ps/task:0"):
            weight = tf.Variable(3.0)
        parts = []
        for index in range(spec.num_tasks("worker")):
            with tf.device(f"/job:worker/task:{index}"):
                parts.append(weight * (index + 1))
        with tf.compat.v1.Session("grpc://" + spec.task_address("worker", 0)) as session:
            session.run(weight.initializer)
            print(sys.argv[1:], [float(part) for part in session.run(parts)])
    sys.exit(7)
"""


@pytest.mark.slow_except_on("local")
def test_runs_a_script_here_against_the_servers(muster, with_models):
    with_models(muster).write("client.py", SCRIPT)
    words = ["client.py", "--ps"]
    if switch := muster.variables.get("MUSTER_TEST_SSH_SWITCH"):
        # Only from there do the hosts' addresses lead to them, and not off this machine.
        words = ["--engine-option", "subnet=10.77.0.0/24", *shlex.split(switch), "python", *words]
    outcome = muster("servers", *muster.site.flags, "--workers", "2", "--ps", "1", *words, expect=7)
    assert outcome.out == "['--ps'] [3.0, 6.0]\n"
    muster.check_ended(outcome.id, "succeeded")


def test_prints_the_cluster_spec_and_stays_until_interrupted(user):
    child = user.start("servers", "--workers", "2", "--ps", "1")
    spec = json.loads(child.stdout.readline())
    assert {role: len(addresses) for role, addresses in spec.items()} == {"worker": 2, "ps": 1}
    for address in spec["worker"] + spec["ps"]:
        socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))).close()
    child.send_signal(signal.SIGINT)
    user.check_ended(user.finish(child).id, "succeeded")


def test_a_lost_server_ends_the_script(user):
    assert "no script or program `nope.py`" in user("servers", "nope.py", expect=2).err
    child = user.start("servers", "sh", "-c", "echo $$; exec sleep 600")
    script = int(child.stdout.readline())
    os.kill(processes_with(f"MUSTER_JOB={user.jobs()[0]['id']}")[0], signal.SIGKILL)
    assert "worker-0" in user.finish(child, expect=137).err
    eventually(lambda: not is_alive(script), "the script's end")
