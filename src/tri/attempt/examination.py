"""Examining an agent's work, once it has passed its checks, for what it does to those checks."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tri.attempt.excerpt import excerpt
from tri.attempt.host import Host
from tri.core.values import Examination, Work
from tri.review.revisions import reader
from tri.specs.model import TaskSpec

_OUTPUT = 3000  # characters kept from the end of each check


def examine_work(
    host: Host, spec: TaskSpec, work: Work, changed: Mapping[str, str], outputs: Mapping[str, Path]
) -> Examination:
    """`changed` is the work's paths, if they are at hand, which saves a process. `outputs` is by command."""
    from tri.review.judge import examine  # a run of commands alone never needs it

    assert host.repo is not None
    git, settings = host.repo.git, host.settings
    checks = [(spec.folder(settings.dir), command) for command in spec.verify]
    checks += [(settings.dir, command) for command in settings.gate]
    changed = changed or git.changed_paths(work.base, work.commit)
    found = examine(changed, reader(git, work.base), reader(git, work.commit), checks)
    output = "\n\n".join(f"$ {command}\n{excerpt(outputs[command])[-_OUTPUT:]}" for command in spec.verify)
    return replace(found, concerns=tuple(map(host.secrets.redact, found.concerns)), output=host.secrets.redact(output))
