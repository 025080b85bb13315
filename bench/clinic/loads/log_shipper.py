"""Reads its input, and pauses for argv[1] milliseconds after each block."""

import os
import sys
import time

while os.read(0, 4096):
    time.sleep(float(sys.argv[1]) / 1000)
