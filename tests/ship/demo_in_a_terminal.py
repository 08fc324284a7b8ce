"""Runs `meshtui demo` in a pseudo-terminal with plain keys only. Its argument is the program."""

import os
import pty
import re
import select
import sys
import termios
import time

ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=$]*[a-zA-Z]")


def wait_for(terminal, text):
    seen, deadline = b"", time.monotonic() + 120
    while text.encode() not in ESCAPES.sub(b"", seen):
        if not select.select([terminal], [], [], max(deadline - time.monotonic(), 0))[0]:
            sys.exit(f"{text!r} never appeared:\n{ESCAPES.sub(b'', seen)[-3000:].decode(errors='replace')}")
        seen += os.read(terminal, 65536)


pid, terminal = pty.fork()
if pid == 0:
    termios.tcsetwinsize(0, (36, 120))
    os.execve(sys.argv[1], [sys.argv[1], "demo"], os.environ | {"TERM": "xterm-256color"})

wait_for(terminal, "Review 1")
os.write(terminal, b"\x12")
wait_for(terminal, "Checkout hangs")
os.write(terminal, b"\x0f")
wait_for(terminal, "Stay")
os.write(terminal, b"3")
wait_for(terminal, "Seen once so far")
os.write(terminal, b"\x1b[19~")
wait_for(terminal, "linen")
os.write(terminal, b"\x11")
try:
    while os.read(terminal, 65536):
        pass
except OSError:
    # Linux reports the end of a pseudo-terminal as an error.
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
