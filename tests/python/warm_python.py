"""A stand-in for the interpreter that has PyTorch imported already, which saves 3 s a run.

`warm_python.py FOLDER` imports PyTorch and writes the program FOLDER/python. That program hands
its descriptors, arguments and environment to a fork of this process, which runs the worker.
"""

import fcntl
import gc
import json
import os
import pathlib
import signal
import socket
import sys

# The standard three, the sources, the requests and the replies.
DESCRIPTORS = range(6)
PROGRAM = """#!{python} -IS
import json, os, socket, sys
if sys.argv[4:5] != ["metagate.torch"] or os.environ.get("METAGATE_SIDE"):
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
    server.connect({address!r})
    message = json.dumps([sys.argv[3:], dict(os.environ), os.getcwd()])
    socket.send_fds(server, [message.encode()], {descriptors})
    os.closerange(3, 6)
    server.recv(1)
"""


def run_worker(program):
    message, descriptors, _, _ = socket.recv_fds(program, 1 << 20, len(DESCRIPTORS))
    (code, *arguments), environment, folder = json.loads(message)
    *copies, lifeline = [fcntl.fcntl(fd, fcntl.F_DUPFD, 32) for fd in (*descriptors, program)]
    program.detach()
    for copy, number in zip(copies, DESCRIPTORS):
        os.dup2(copy, number)
    os.closerange(len(DESCRIPTORS), lifeline)
    # This worker and its forks end with the program, as by Note [Lifeline].
    os.setsid()
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv = ["-c", *arguments]
    exec(code, {})


def main(folder):
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # Or a fork dies where another program has left OpenMP's file for its id empty.
    os.environ["KMP_INIT_AT_FORK"] = "FALSE"
    gc.disable()
    import torch._dynamo  # noqa: F401

    address = str(folder / "socket")
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.bind(address)
    server.listen()
    text = PROGRAM.format(python=sys.executable, address=address, descriptors=DESCRIPTORS)
    (folder / "python").write_text(text)
    (folder / "python").chmod(0o755)
    print(folder / "python", flush=True)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with server.accept()[0] as program:
            if os.fork() == 0:
                try:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    run_worker(program)
                finally:
                    os._exit(1)


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
