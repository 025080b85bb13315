"""MODE PORT: a collector that never answers, and two healthy clients that expect no answer."""

import socket
import sys
import threading
import time

from logs import count_work

ADDRESS = ("127.0.0.1", int(sys.argv[2]))


def drain(connection: socket.socket) -> None:
    while connection.recv(4096):
        pass


def collector() -> None:
    server = socket.create_server(ADDRESS)
    while True:
        threading.Thread(target=drain, args=[server.accept()[0]]).start()


def logger() -> None:
    connection = socket.create_connection(ADDRESS)
    while True:
        connection.sendall(b"all is well\n")
        count_work()
        time.sleep(0.02)


def subscriber() -> None:
    connection = socket.create_connection(ADDRESS)
    connection.sendall(b"subscribe to alarms\n")
    count_work()
    drain(connection)


{"collector": collector, "logger": logger, "subscriber": subscriber}[sys.argv[1]]()
