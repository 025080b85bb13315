"""HOST PORT SETUP QUERY PAUSE_MS: a PostgreSQL client that runs SETUP, and then repeats QUERY."""

import os
import sys
import time
from pathlib import Path

import psycopg2
from logs import awaiting_peer, count_work

host, port, setup, query, pause_ms = sys.argv[1:]
connection = psycopg2.connect(host=host, port=port, user="clinic", dbname="postgres")
connection.autocommit = True
cursor = connection.cursor()
cursor.execute(setup)
Path(f"backend-of-{os.getpid()}").write_text(str(connection.get_backend_pid()))
while True:
    with awaiting_peer():
        cursor.execute(query)
    count_work()
    if float(pause_ms) > 0:
        time.sleep(float(pause_ms) / 1000)
