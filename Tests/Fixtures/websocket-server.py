"""An echo server from Debian's python3-websockets. It takes its port as the argument."""
import asyncio
import sys

import websockets


async def echo(socket):
    async for message in socket:
        if message == "?":
            request = getattr(socket, "request", None)
            headers = request.headers if request else socket.request_headers
            await socket.send(headers.get("X-Client", ""))
        elif message == "in pieces":
            await socket.send(["in", " pie", "ces"])
        elif message == "leave":
            await socket.close(4001, "as asked")
        else:
            await socket.send(message)


def choose(first, second):
    """Older versions pass the client's list first, and newer ones second."""
    return "echo.v1" if "echo.v1" in (first if isinstance(first, list) else second) else None


async def main():
    async with websockets.serve(
        echo, "127.0.0.1", int(sys.argv[1]), max_size=None, subprotocols=["echo.v1"], select_subprotocol=choose
    ):
        await asyncio.Future()


asyncio.run(main())
