"""The sandbox of a machine's attempts."""

from functools import cache

from tri.attempt.host import Host
from tri.process.sandbox import Sandbox


@cache
def sandbox_on(host: Host) -> Sandbox:
    return Sandbox(host.settings, host.envs, host.root, [host.attempts.parent.parent])
