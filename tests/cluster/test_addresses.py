"""Which clusters tri will connect to, and one with TLS as the manual sets it up."""

import socket

import pytest
from support.cluster import Cluster, set_up_tls

from tri.cluster.connection import checked
from tri.errors import Refusal

pytest.importorskip("distributed")


def test_over_tls_a_lost_scheduler_leaves_a_run_that_resumes(project, tmp_path):
    ours, theirs = (set_up_tls(tmp_path / name) for name in ("ours", "theirs"))
    project.configure(engines={"sh": {"command": ["builder"], "env": {"BOX": str(project.box)}}})
    project.task("a")
    project.task("b", "echo $TRI_ATTEMPT >>b.txt; test $TRI_ATTEMPT = 2 || hold", depends_on=["a"])
    with Cluster(tmp_path / "cluster", ours, "tls") as cluster:
        cluster.add("one")
        assert "set Dask's distributed.comm.tls.ca-file" in project.dispatch(*cluster.flags, exit=2).err
        assert "certificate verify failed" in project.dispatch(*cluster.flags, env=theirs, exit=2).err
        cluster.joined("one")
        run = project.start(*cluster.flags, env=ours)
        project.wait_held("b")
        project.wait_until(lambda: "b.txt" in project.tri("diff", "b").out)

        cluster.kill("scheduler")
        run.finish(exit=3)
        assert project.signal == "FATAL cluster_lost check:digest.txt"
        assert project.digest.endswith("next: tri dispatch tasks --resume\n")
        cluster.nodes.pop("one").wait()
        cluster.assert_nothing_left()

    project.dispatch("--resume", "--cluster", "")
    assert (project.landed(), project.read("b.txt")) == (["a", "b"], "1\n2\n")
    project.assert_nothing_left()


def test_an_address_is_refused_with_the_reason(project):
    project.task("a")
    with socket.socket() as deaf:  # holds a port on which nothing listens
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        quick = "import tri.cluster.connection as c; c.CONNECT_TIMEOUT = 0.2"
        assert "cannot reach a scheduler" in project.start_patched(quick, "--cluster", address).finish(exit=2).err
        without_dask = "import sys; sys.modules['distributed'] = sys.modules['dask'] = None"
        assert ".[cluster]" in project.start_patched(without_dask, "--cluster", address).finish(exit=2).err
    project.start_patched(without_dask + "; sys.modules['tri.cluster'] = None").finish()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("localhost:8786", "tcp://localhost:8786"),
        (" tcp://127.0.0.1:8786/", "tcp://127.0.0.1:8786"),
        ("[::1]:8786", "tcp://[::1]:8786"),
        ("tls://build.example:8786", "tls://build.example:8786"),
    ],
)
def test_addresses_that_are_safe(typed, meant):
    assert checked(typed) == meant


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        *((host + ":8786", "tls://, as") for host in ("192.0.2.1", "0.0.0.0", "localhost.example", "tcp://a.example")),
        *((typed, "give one like") for typed in ("build", "tls://build", "ws://localhost:1", "[:8786", "localhost:x")),
    ],
)
def test_addresses_that_are_not(typed, why):
    with pytest.raises(Refusal, match=why):
        checked(typed)
