"""How soon a batch gets going in a large project, in new slots and in those that an earlier batch left."""

import statistics
import time

from bench.rig import Figure, Rig

FILES, PACKAGES, WIDTH = 10_000, 1_000, 4
# Stands in for an install: 20,000 files, with no network and none of a package manager's own time.
INSTALL = 'cp -R "$BOX/node_modules" . && echo >>"$BOX/installs"'


def warm(repeat):
    """the wait for the first builder, on 10,000 files with 20,000 more in node_modules"""
    with Rig() as rig:
        rig.stand_in('echo $$ >"work-$$.txt"; touch "$BOX/began-$$"')
        rig.write({f"src/d{n // 100}/f{n}.txt": f"line of file {n}\n" * 50 for n in range(FILES)})
        rig.write({f"../box/node_modules/p{n // 20}/f{n}.js": f"exports.n = {n}\n" for n in range(20 * PACKAGES)})
        rig.write({".gitignore": "node_modules/\n", "package.json": "{}\n"})
        rig.git("add", ".")
        rig.git("-c", "gc.auto=0", "commit", "-qm", "The project")
        rig.git("repack", "-adq")
        rig.configure(engine="claude", setup=INSTALL)
        cold, installs = _batch(rig, 0), rig.note("installs")
        later = statistics.median(_batch(rig, number) for number in range(1, repeat + 1))
        assert rig.note("installs") == installs, "a later batch ran setup"
    yield Figure("first batch: to the first builder", cold, "s")
    yield Figure("later batch: to the first builder", later, "s", 1.0)


def _batch(rig, number):
    rig.specs((number + 1) * WIDTH)  # the earlier batches' tasks have landed
    began = time.time()
    rig.tri("dispatch", "tasks", "-j", WIDTH)
    return min(start for mark in rig.box.glob("began-*") if (start := mark.stat().st_mtime) > began) - began
