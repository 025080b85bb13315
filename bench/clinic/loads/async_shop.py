"""An asyncio server on port argv[1], for the paths `/backend/N` and `/compute/N` of `shop.py`."""

import asyncio
import os
import sys
from contextlib import suppress

from logs import awaiting_peer
from shop import compute


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    replies, requests = await asyncio.open_connection("127.0.0.1", int(os.environ["BACKEND_PORT"]))
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            _, action, milliseconds = path.split("/")
            if action == "backend":
                with awaiting_peer():
                    requests.write(f"GET /{milliseconds} HTTP/1.1\r\n\r\n".encode())
                    await replies.readuntil(b"ok")
            else:
                compute(int(milliseconds))
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
    requests.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


asyncio.run(main())
