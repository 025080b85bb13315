"""Writes some 6 MB of text a second, if its reader keeps up. It counts its work in argv[1]."""

import itertools
import random
import sys
import time

# Text with few letters is slow to compress well, unless it repeats within gzip's 32 KiB.
BLOCKS = ["".join(random.choices("abc\n", k=32_000)).encode() for _ in range(4)]

with open(sys.argv[1], "ab", buffering=0) as work:
    for block in itertools.cycle(BLOCKS):
        sys.stdout.buffer.write(block)
        work.write(b"\n")
        time.sleep(0.005)
