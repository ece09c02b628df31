"""A port of the sandbox is safe from others whenever its own server does not listen."""

import socket
import subprocess
import sys
from functools import partial
from subprocess import PIPE

import pytest

from stowage_cli.sandbox import free_port


def test_two_processes_are_never_given_the_same_port():
    # So many that two blind draws would share about 15.
    script = """
import sys
from stowage_cli.sandbox import free_port
print(*(free_port() for _ in range(500)), flush=True)
sys.stdin.read()
"""
    start = partial(subprocess.Popen, [sys.executable, "-Pc", script], stdin=PIPE, stdout=PIPE, text=True)

    with start() as first, start() as second:
        ports = first.stdout.readline().split() + second.stdout.readline().split()

    assert len(set(ports)) == 1000


def test_a_port_is_held_before_its_server_starts_and_between_its_runs():
    address = "127.0.0.1", free_port()

    for _ in range(2):
        with socket.socket() as other, pytest.raises(OSError, match="in use"):
            other.bind(address)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
        with socket.create_server(address):
            socket.create_connection(address).close()
