"""`launcher.py PARENT_PID HOSTNAME PROGRAM...` runs a program that the kernel kills when its parent dies.

A HOSTNAME that is not empty becomes the program's own. This is a script because code between fork and exec is unsafe
in a parent with threads.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1
_CLONE_NEWUTS = 0x04000000
_CLONE_NEWUSER = 0x10000000


def main(parent: str, hostname: str, *program: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if hostname:
        # Without privilege, a user namespace grants the right to a UTS namespace.
        unshared = libc.unshare(_CLONE_NEWUTS) == 0 or libc.unshare(_CLONE_NEWUSER | _CLONE_NEWUTS) == 0
        if not unshared or libc.sethostname(hostname.encode(), len(hostname.encode())):
            sys.exit(f"cannot take the host name {hostname}: {os.strerror(ctypes.get_errno())}")
    libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != int(parent):
        sys.exit("the parent has already gone")
    try:
        os.execv(program[0], program)
    except OSError as error:
        sys.exit(f"cannot run {program[0]}: {error.strerror}")


if __name__ == "__main__":
    main(*sys.argv[1:])
