"""Any program that takes a prompt on stdin, answers on stdout and exits 0 when it has finished."""

from tri.core.values import NO_USAGE, Usage
from tri.engines.base import Engine, Launch, Transcript


class CommandEngine(Engine):
    converses = False
    keeps_users_rights = True

    def arguments(self, launch: Launch) -> list[str]:
        return list(launch.args)

    def transcript(self, earlier: Usage = NO_USAGE) -> Transcript:
        return Transcript()
