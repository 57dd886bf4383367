"""Sending commits between machines as git packs. Unlike a bundle, a pack needs no refs, so no repository changes."""

from collections.abc import Iterable

from tri.attempt.input import AttemptInput
from tri.core.values import Outcome, Progress
from tri.workspace.repo import Repo

_FEW = 100  # objects; as in a fetch, fewer are stored loose, so that a long run leaves no heap of tiny packs


def objects_of(*holders: AttemptInput | Progress | Outcome | None) -> set[str]:
    """The commits and trees that their work names."""
    objects = set()
    for work in (holder.work for holder in holders if holder and holder.work):
        objects |= {work.commit, work.base}
        if work.conflict:
            objects |= {work.conflict.tree, *work.conflict.sides}
    return objects


def pack(repo: Repo, wanted: Iterable[str], known: Iterable[str] = ()) -> bytes:
    """All that the wanted objects need, for a repository that has the known ones."""
    wanted = set(wanted).difference(known)
    if not wanted:
        return b""
    revisions = "".join(f"{line}\n" for line in (*wanted, *(f"^{name}" for name in known)))
    return repo.git.run(
        "pack-objects", "-q", "--revs", "--thin", "--delta-base-offset", "--stdout", stdin=revisions
    ).stdout


def unpack(repo: Repo, data: bytes) -> None:
    if data:
        is_small = int.from_bytes(data[8:12]) < _FEW  # a pack's header counts its objects
        command = ("unpack-objects", "-q") if is_small else ("index-pack", "--stdin", "--fix-thin")
        repo.git.run(*command, stdin=data)
