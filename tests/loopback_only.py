"""Runs a command where there is no network but loopback: python loopback_only.py COMMAND...

It makes a network namespace, so it needs Linux. Ray looks for outside hosts as it starts.
"""

import fcntl
import os
import socket
import struct
import sys

_SET_FLAGS, _UP = 0x8914, 1


def main(command):
    if command[0] != "--inside":
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        unsharing = ["unshare", "--net", *as_root, sys.executable, __file__, "--inside"]
        os.execvp("unshare", [*unsharing, *command])
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    os.execvp(command[1], command[1:])


if __name__ == "__main__":
    main(sys.argv[1:])
