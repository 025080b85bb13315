"""PORT PAUSE_MS COMMAND...: a Redis client that repeats a command."""

import sys
import time

import redis
from logs import awaiting_peer, count_work

port, pause_ms, *command = sys.argv[1:]
server = redis.Redis("127.0.0.1", int(port))
while True:
    with awaiting_peer():
        server.execute_command(*command)
    count_work()
    if float(pause_ms) > 0:
        time.sleep(float(pause_ms) / 1000)
