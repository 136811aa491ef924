"""Python runs this in each process that a test starts.

A quarter of such a process's time would go on searching torch's modules for garbage.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
