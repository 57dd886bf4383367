"""Finding secrets in a task's work, which must then neither land nor travel."""

from functools import cache

from tri.attempt import sightings
from tri.attempt.host import Host
from tri.core.failures import Failure, Kind
from tri.core.values import Work
from tri.process.secret_signs import SHORT
from tri.text import one_line, some


def leak_in(host: Host, work: Work) -> Failure | None:
    """Why the work cannot land, if it holds a secret that the repository did not have already."""
    if not (host.secrets.known and host.repo):
        return None
    git, secrets = host.repo.git, host.secrets

    @cache
    def is_new(secret: str) -> bool:
        flags = "-qFw" if len(secret) < SHORT else "-qF"
        return git.run("grep", flags, "-f", "-", work.base, "--", stdin=secret, ok=(0, 1)).returncode == 1

    leaks: dict[str, list[str]] = {}  # by secret, the files that hold it
    for number, (path, data) in enumerate(sightings.changed_files(git, work.base, work.commit)):
        for secret, span in secrets.found_in(data):
            if secret not in leaks and (is_new(secret) or secret not in secrets.sighted):
                sightings.note(host.attempts.parent, secrets.known[secret], work, number, span)
                secrets.sighted.add(secret)
            if is_new(secret):
                leaks.setdefault(secret, []).append(path)
    if not leaks:
        return None
    names = dict.fromkeys(secrets.known[secret] for secret in leaks)
    what = f"the secret {some(names)} in {some(dict.fromkeys(path for paths in leaks.values() for path in paths))}"
    return Failure(
        Kind.SCOPE,
        one_line(f"put {what}; if it is no secret, list it under not_secret in tri.yaml", 240),
        f"You put the value of {what}. Remove it: code should read it from the environment.",
    )
