"""Keeps taking a POSIX record lock, which it holds for argv[1] seconds each time."""

import fcntl
import sys
import time

from logs import count_work

while True:
    with open("ledger", "a") as ledger:
        fcntl.lockf(ledger, fcntl.LOCK_EX)
        count_work()
        time.sleep(float(sys.argv[1]))
