"""Loopback ports for the sandbox's programs, which nothing else can take while they start or restart."""

import socket

_held: list[socket.socket] = []


def free_port() -> int:
    """A port that stays this process's until it ends. It refuses connections while no server listens on it.

    The kernel gives a bound port to no other sandbox and to no outgoing connection, but lets a server share it with
    a socket that does not listen if both set SO_REUSEADDR, as Go and asyncio do.
    """
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    _held.append(holder)
    return int(holder.getsockname()[1])
