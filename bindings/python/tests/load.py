"""A process to measure. It takes one command a line, and answers each with its own CPU time."""

import os
import subprocess
import sys
import threading
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def burn_and_stay(seconds, done):
    burn(seconds)
    done.set()
    time.sleep(120)


def obey(command, seconds):
    if command == "burn":
        burn(seconds)
    elif command == "thread":
        done = threading.Event()
        threading.Thread(target=burn_and_stay, args=(seconds, done), daemon=True).start()
        done.wait()
    elif command == "child":
        line = f"burn {seconds}\n".encode()
        subprocess.run([sys.executable, __file__], input=line, capture_output=True, check=True)
    elif command == "exit":
        time.sleep(seconds)
        os._exit(0)


for line in sys.stdin:
    command, seconds = line.split()
    obey(command, float(seconds))
    times = os.times()
    print(time.process_time() + times.children_user + times.children_system, flush=True)
