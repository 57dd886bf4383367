"""Finding secrets in a task's work, which must then neither land nor travel."""

import os
from collections.abc import Iterable

from tri.attempt import sightings
from tri.attempt.host import Host
from tri.core.failures import Failure, Kind
from tri.core.values import Work
from tri.process.secret_signs import Sign
from tri.text import one_line, some
from tri.workspace.git import Git, literal

_LINK, _MOST_ARGUMENTS = "120000", 500


def leak_in(host: Host, work: Work) -> Failure | None:
    """Why the work cannot land, if it holds a secret that the repository did not have already."""
    if not (host.secrets.known and host.repo):
        return None
    git, names, places = host.repo.git, [], []
    for secret, files in _files_by_secret(git, work, host.secrets.known).items():
        name, is_new = host.secrets.known[secret], not _holding(git, [secret], work.base)
        if is_new or secret not in host.secrets.sighted:
            sightings.note(host.attempts.parent, git, work, files[0], Sign(name, secret, is_sure=True))
            host.secrets.sighted.add(secret)
        if is_new:
            names.append(name)
            places += files
    if not names:
        return None
    what = f"the secret {some(dict.fromkeys(names))} in {some(dict.fromkeys(places))}"
    return Failure(
        Kind.SCOPE,
        one_line(f"put {what}; if it is no secret, list it under not_secret in tri.yaml", 240),
        f"You put the value of {what}. Remove it: code should read it from the environment.",
    )


def _files_by_secret(git: Git, work: Work, known: Iterable[str]) -> dict[str, list[str]]:
    secrets = [secret for secret in known if "\n" not in secret]  # each line of such a secret is known too
    changed = sightings.changed_files(git, work.base, work.commit)
    paths = list(changed) if len(changed) <= _MOST_ARGUMENTS else []
    # `git grep` sees neither a file's name nor where a link points.
    labels = {
        path: f"{path}\0{git('cat-file', 'blob', blob)}" if mode == _LINK else path
        for path, (mode, blob) in changed.items()
    }
    is_in_content = bool(changed and secrets and _holding(git, secrets, work.commit, paths))
    found = {}
    for secret in secrets:
        files = [path for path, label in labels.items() if secret in label]
        if is_in_content:
            files += [path for path in _holding(git, [secret], work.commit, paths) if path in changed]
        if files:
            found[secret] = files
    return found


def _holding(git: Git, secrets: list[str], commit: str, paths: Iterable[str] = ()) -> list[str]:
    """The commit's files that hold any of the secrets. With no `paths`, all are searched."""
    arguments = "grep", "-zlF", "-f", "-", commit, "--", *map(literal, paths)
    found = git.run(*arguments, stdin="\n".join(secrets), ok=(0, 1)).stdout
    return [name.partition(":")[2] for name in os.fsdecode(found).split("\0")[:-1]]
