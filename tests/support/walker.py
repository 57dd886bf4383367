"""One random walk over tri's commands, edits to specs and the user's git, checked against a plain oracle.

Each version of a task leaves a mark, such as `<b2>`, in the files that it changes, and each piece of the user's work
is a line `mine-N`. So the oracle needs only to search the tree:

- what tri calls done is in it;
- no builder starts on a tree that has its mark, and no mark is there twice;
- no command of tri's loses a line of the user's, from a commit, the checkout or the stash.
"""

import itertools
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass

IDS = "abcd"
SHARED = "".join(f"[{name}]\none of {name}\ntwo of {name}\nthree of {name}\n" for name in (*IDS, "user"))
WRITES = {
    "own": "sed -i.old '/<{id}/d' {id}.txt; printf '%s\\n' 'start {mark}' 'end of {id} {version}' >>{id}.txt",
    "shared": 'awk \'!/<{id}/; $0 == "[{id}]" {{ print "line {mark}" }}\' shared.txt >new; mv new shared.txt',
}


class Unclear(Exception):
    """tri refused because it could not tell. The walk ends there, with nothing broken."""


@dataclass
class Spec:
    files: tuple[str, ...]  # keys of WRITES
    needs: tuple[str, ...]
    is_checked: bool
    version: int = 1
    folder: str = "tasks"


class Walker:
    def __init__(self, project, rng, run_tri):
        """`run_tri(project, *words)` gives a command's exit code and output."""
        self.project, self.rng, self._run_tri = project, rng, run_tri
        self.specs, self.trail, self.dropped = {}, [], []
        self.numbers = itertools.count(1)
        self.needs_records = False  # history alone no longer tells, so the run folder must go along to a clone
        project.write({".git/info/exclude": "/tasks\n"})
        self.root = project.commit({"shared.txt": SHARED}, "Start")

    def walk(self, steps):
        self.add_spec()
        self.add_spec()
        self.dispatch()
        users_git = [self.commit, self.amend, self.rebase, self.squash, self.revert, self.reset, self.cherry_pick]
        others = [self.stash, self.gc, self.clone, self.move, self.git_clean, self.move_spec, self.clean]
        edits = [self.add_spec, self.edit_spec, self.edit_spec]
        commands = [self.dispatch, self.dispatch, self.resume, self.undo, self.fail, self.suggest, self.deliver]
        for step in self.rng.choices([*users_git * 2, *others, *edits, *commands, self.revise], k=steps):
            self.trail.append(f"-- {step.__name__}")
            step()
        self.dispatch()

    # The oracle

    def mark(self, id):
        return f"<{id}{self.specs[id].version}>"

    def in_tree(self, pattern, *revisions):
        return Counter(self.attempt("grep", "-oE", pattern, *revisions)[1].splitlines())

    def has(self, id, revision="HEAD"):
        return bool(self.in_tree(self.mark(id), revision))

    def users_work(self):
        stashes = self.attempt("stash", "list", "--format=%H")[1].split()
        return {*self.in_tree("mine-[0-9]+", "HEAD", *stashes), *self.in_tree("mine-[0-9]+", "--untracked")}

    def tri(self, *words):
        before = self.users_work()
        code, said = self._run_tri(self.project, *words)
        self.trail.append(f"$ tri {' '.join(words)}\n{said}exit {code}")
        assert "Traceback" not in said
        assert "FATAL internal" not in said
        assert not (lost := before - self.users_work()), f"the user's work was lost: {lost}"
        assert not self.project.note("twice"), f"paid for twice: {self.project.note('twice')}"
        assert max(self.in_tree("<[a-z][0-9]>", "HEAD").values(), default=1) == 1, "applied twice"
        return code, said

    def assert_all_done(self, revision="HEAD"):
        missing = [id for id in self.specs if not self.has(id, revision)]
        assert not missing, f"called done, and not in the tree: {missing}"

    # tri's commands

    def dispatch(self, *flags):
        """Does what a refusal advises. Returns whether the run completed."""
        code, said = self.tri("dispatch", "tasks", *flags)
        if "dispatch without --resume" in said:
            return self.dispatch()
        if waiting := re.search(r"run (\S+) has (unapplied|unfinished) work", said):
            if self.tri("apply", "--run", waiting[1])[0]:
                raise Unclear
            code, said = self.tri("dispatch", "tasks", *flags)
        if "cannot tell" in said:
            raise Unclear
        assert code != 2, "refused"
        if code == 0 and "unapplied" not in self.project.signal:
            self.assert_all_done("out" if "--branch" in flags else "HEAD")
        return code == 0

    def resume(self):
        if self.runs() and not self.is_special(run := self.rng.choice(self.runs())):
            self.dispatch("--resume", run, "--retry-failed")

    def is_special(self, run):
        """A run that delivers elsewhere, waits or only revises does not answer for all specs in HEAD."""
        first_event = (self.project.tasks / ".dispatch-logs" / run / "journal.jsonl").read_text().splitlines()[1]
        return any(sign in first_event for sign in ('"branch":"out"', '"suggest"', '"revises":true'))

    def fail(self):
        """One task fails, and is mended. What passed meanwhile may be applied first."""
        id = self.edit_spec()
        (self.project.box / f"fail-{id}").touch()
        self.dispatch("-j", "2")
        (self.project.box / f"fail-{id}").unlink()
        if self.rng.random() < 0.5:
            self.tri("apply")
        self.rng.choice([self.commit, self.add_spec, self.revert])()
        self.dispatch("--retry-failed")

    def suggest(self):
        self.edit_spec()
        self.dispatch("--approval-mode", "suggest")
        branch = self.project.run_branch
        self.rng.choice([self.commit, self.gc])()
        if self.rng.random() < 0.5 and self.attempt("rev-parse", "-q", "--verify", branch)[0]:
            self.merge(branch)
        self.tri("apply")

    def deliver(self):
        self.edit_spec()
        assert self.dispatch("--branch", "out")
        self.commit()
        self.merge("out")
        self.git("branch", "-D", "out")

    def undo(self):
        if not self.runs():
            return
        head, id = self.project.head, self.rng.choice([*self.specs, None])
        marks = self.in_tree("<[a-z][0-9]>", "HEAD")
        code, said = self.tri("undo", *filter(None, [id]), "--run", self.rng.choice(self.runs()))
        if code:
            assert self.project.head == head, "a refused undo changed something"
            return
        named = re.search(r"undid (.*) on ", said)[1].split(", ")
        taken = {mark[-3] for mark in marks - self.in_tree("<[a-z][0-9]>", "HEAD")}
        assert taken <= {*named}, f"undo took {taken} too"

    def revise(self):
        id = self.rng.choice([*self.specs])
        self.tri("revise", id, "Polish it", "--dir", "tasks")

    def clean(self):
        if self.runs():
            self.tri("clean", self.rng.choice("01"), "--dir", "tasks")

    def runs(self):
        return sorted(path.parent.name for path in self.project.tasks.glob(".dispatch-logs/2*/journal.jsonl"))

    # Specs

    def add_spec(self):
        if len(self.specs) < len(IDS):
            files = self.rng.choice([("own",), ("shared",), ("own", "shared")])
            needs = self.rng.sample([*self.specs], min(len(self.specs), self.rng.randint(0, 1)))
            id = IDS[len(self.specs)]
            self.specs[id] = Spec(files, tuple(needs), is_checked=self.rng.random() < 0.2)
            self.write_spec(id)

    def edit_spec(self):
        id = self.rng.choice([*self.specs])
        self.specs[id].version = self.rng.choice([it for it in (1, 2, 3) if it != self.specs[id].version])
        self.write_spec(id)
        return id

    def move_spec(self):
        id = self.rng.choice([*self.specs])
        spec = self.specs[id]
        (self.project.repo / spec.folder / f"{id}.md").unlink()
        spec.folder = "tasks/later" if spec.folder == "tasks" else "tasks"
        self.write_spec(id)

    def write_spec(self, id):
        spec, mark = self.specs[id], self.mark(id)
        lines = [
            f"case $prompt in *'Polish it'*) echo $$ >>{id}.polish; exit; esac",
            f"test -e $BOX/fail-{id} && exit 1",
            f"git grep -q '{mark}' HEAD && echo '{mark}' >>$BOX/twice",
            *(WRITES[name].format(id=id, mark=mark, version=spec.version) for name in spec.files),
            *(f"sed -i.old 's/^end of {need}.*/& and {id}/' {need}.txt" for need in spec.needs),  # builds on its lines
            "rm -f *.old",
        ]
        (self.project.box / "scripts" / id).write_text("\n".join(lines) + "\n")
        verify = f"verify: grep -q '{mark}' *.txt\n" if spec.is_checked else ""
        keys = f"---\nretries: 0\ndepends_on: [{', '.join(spec.needs)}]\n{verify}---\n"
        self.project.write({f"{spec.folder}/{id}.md": f"{keys}# Task {id}\n\nWrite version {spec.version}.\n"})

    # The user's git

    def git(self, *words):
        self.trail.append(f"$ git {' '.join(words)}")
        return self.project.git(*words)

    def attempt(self, *words):
        done = subprocess.run(["git", *words], cwd=self.project.repo, env=self.project.env, capture_output=True)
        return done.returncode == 0, done.stdout.decode()

    def try_all(self, *commands):
        """If one conflicts, or the result has a mark twice, the user thinks better of it."""
        head = self.project.head
        self.trail += [f"$ git {' '.join(command)}" for command in commands]
        is_clean = all(self.attempt(*command)[0] for command in commands)
        is_clean = is_clean and max(self.in_tree("<[a-z]", "HEAD").values(), default=1) == 1
        if not is_clean:
            self.attempt("rebase", "--abort")
            self.git("reset", "-q", "--hard", head)
        return is_clean

    def commits(self):
        """Newest first."""
        return self.project.git("rev-list", "--first-parent", "HEAD", f"^{self.root}").split()

    def write_own(self):
        line = f"mine-{next(self.numbers)}\n"
        name = self.rng.choice([f"{line.strip()}.txt"] * 3 + ["shared.txt"] * 2 + [f"{self.rng.choice(IDS)}.txt"])
        if (self.project.repo / name).exists():
            line = self.project.read(name) + line
        elif not name.startswith("mine"):
            return self.write_own()
        self.project.write({name: line})
        return self.git("add", name)

    def commit(self):
        self.write_own()
        self.git("commit", "-qm", "My own work")

    def amend(self):
        if self.commits():
            self.write_own()
            is_reworded = self.rng.random() < 0.5
            self.needs_records |= is_reworded
            self.git("commit", "-q", "--amend", *(["-m", "Reworded"] if is_reworded else ["--no-edit"]))

    def rebase(self):
        self.git("switch", "-q", "--detach", self.root)
        upstream = self.project.commit({f"upstream-{next(self.numbers)}.txt": "theirs\n"}, "Upstream")
        self.git("switch", "-q", "main")
        if self.try_all(("rebase", "-q", upstream)):
            self.root = upstream

    def squash(self):
        if commits := self.commits():
            tip = self.project.head
            self.git("reset", "-q", "--hard", f"{self.rng.choice(commits)}^")
            if not self.merge(tip, ways=("git", "forge", "reworded")):
                self.git("reset", "-q", "--hard", tip)

    def merge(self, tip, ways=("git", "forge", "reworded", "merge")):
        way = self.rng.choice(ways)
        if way == "merge":
            return self.try_all(("merge", "-q", "--no-ff", "--no-edit", tip))
        self.needs_records = True
        listed = self.project.git("log", "--reverse", "--format=* %B", tip, "^HEAD")
        message = {"git": ["--no-edit"], "forge": ["-m", f"Feature (#1)\n\n{listed}"], "reworded": ["-m", "Feature"]}
        return self.try_all(("merge", "-q", "--squash", tip), ("commit", "-q", *message[way]))

    def revert(self):
        if commits := self.commits():
            commit = self.rng.choice(commits)
            if self.rng.random() < 0.5:
                self.try_all(("revert", "--no-edit", "-m1", commit))
            else:
                self.try_all(("revert", "-n", "-m1", commit), ("commit", "-qm", "Back that out"))

    def reset(self):
        if commits := self.commits():
            count = self.rng.randint(1, min(3, len(commits)))
            self.dropped += commits[:count]
            self.git("reset", "-q", "--hard", f"HEAD~{count}")

    def cherry_pick(self):
        if self.dropped:
            self.try_all(("cherry-pick", "-m1", self.rng.choice(self.dropped)))

    def stash(self):
        self.write_own()
        self.git("stash", "-q")
        self.project.write({f"untracked-{next(self.numbers)}": f"mine-{next(self.numbers)}\n"})

    def gc(self):
        self.git("reflog", "expire", "--expire=now", "HEAD", "main")
        self.git("gc", "-q", "--prune=now")

    def clone(self):
        old, new = self.project.repo, self.project.root / f"clone-{next(self.numbers)}"
        self.git("clone", "-q", "--no-local", "--single-branch", ".", str(new))
        left_behind = None if self.needs_records else shutil.ignore_patterns(".dispatch-logs")
        shutil.copytree(old / "tasks", new / "tasks", symlinks=True, ignore=left_behind)
        self.project.repo = new
        self.project.write({".git/info/exclude": "/tasks\n"})
        self.dispatch()

    def move(self):
        self.project.repo = self.project.repo.rename(self.project.root / f"moved-{next(self.numbers)}")

    def git_clean(self):
        if not self.needs_records:
            shutil.rmtree(self.project.tasks / ".dispatch-logs")
            self.dispatch()
