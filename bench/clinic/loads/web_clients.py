"""PORT PATH CLIENTS PAUSE_MS: clients that each ask again after a pause of about that long."""

import random
import sys
import threading
import time
from http.client import HTTPConnection

from logs import count_work


def keep_asking(port: int, path: str, pause: float) -> None:
    connection = HTTPConnection("127.0.0.1", port)
    while True:
        connection.request("GET", path)
        response = connection.getresponse()
        if response.read() == b"ok":
            count_work()
        time.sleep(pause * random.uniform(0.5, 1.5))


for _ in range(int(sys.argv[3])):
    arguments = (int(sys.argv[1]), sys.argv[2], float(sys.argv[4]) / 1000)
    threading.Thread(target=keep_asking, args=arguments).start()
