"""`stopwatch.py FILE COMMAND...` writes the command's wall time, CPU time and peak memory to the file.

It is a small process of its own, because a child's peak memory starts from its parent's.
"""

import os
import sys
import time

started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
wall = time.perf_counter() - started
with open(sys.argv[1], "w") as file:
    print(
        wall, used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, file=file
    )
sys.exit(os.waitstatus_to_exitcode(status))
