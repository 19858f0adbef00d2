"""Writes in the directory argv[1] by every route at once, until the mount dies.

Each writer prints its name and step once that step has been acknowledged.
argv[2] is a seed.
"""
import errno
import itertools
import mmap
import os
import random
import signal
import sys
import traceback

SEVERED = (errno.ENOTCONN, errno.ECONNABORTED)
CONTESTED_NAMES = 8


def record(step):
    return b"%015d\n" % step


def put(path, content, flags=os.O_EXCL):
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o644)
    try:
        while content:
            content = content[os.write(fd, content):]
    finally:
        os.close(fd)


def append():
    return lambda step: put("append", record(step), os.O_APPEND)


def bulk():
    return lambda step: put("bulk", record(step) * 5000, os.O_APPEND)


def create():
    def write(step):
        os.mkdir(f"create{step}")
        put(f"create{step}/f", record(step))
    return write


def rename():
    def write(step):
        put("temporary", record(step))
        os.rename("temporary", "rename")
    return write


def held():
    fd = os.open("held", os.O_RDWR | os.O_CREAT, 0o644)
    return lambda step: os.pwrite(fd, record(step), 16 * step)


def mapped():
    fd = os.open("mapped", os.O_RDWR | os.O_CREAT, 0o644)

    def write(step):
        os.ftruncate(fd, 16 * (step + 1))
        with mmap.mmap(fd, 0) as pages:
            pages[16 * step:] = record(step)
            pages.flush()
    return write


def contest():
    """Keeps the kernel holding the directory and page locks that the daemon's
    notifications need, on names that are changing outside."""
    pick = random.Random(f"{sys.argv[2]} {len(writers)}")

    def read(path):
        with open(path, "rb", buffering=0) as f:
            f.read()

    actions = [
        read, read, os.stat, os.unlink,
        lambda path: os.listdir("contested"),
        lambda path: put(path, b"inside\n" * 20000, os.O_TRUNC),
        lambda path: os.rename(path, "contested/0"),
    ]

    def act(step):
        try:
            pick.choice(actions)(f"contested/{pick.randrange(CONTESTED_NAMES)}")
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                raise
    return act


def severed():
    try:
        os.statvfs(".")
    except OSError as error:
        return error.errno in SEVERED
    return False


def work(route):
    try:
        write = route()
        for step in itertools.count():
            write(step)
            if step == 0 or route is not contest:
                os.write(1, f"{route.__name__} {step}\n".encode())
    except Exception as error:
        # EIO is for failed writeback, and for a request that the daemon was just taking.
        if getattr(error, "errno", None) in (*SEVERED, errno.EIO) and severed():
            os._exit(0)
        traceback.print_exc()
    os._exit(1)


os.chdir(sys.argv[1])
writers = {}
for route in append, bulk, create, rename, held, mapped, contest, contest, contest:
    writers[os.fork() or work(route)] = route
for pid, route in writers.items():
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    # A page that cannot be read is a SIGBUS, on any file system.
    if status != 0 and (route, status) != (mapped, -signal.SIGBUS):
        sys.exit(f"{route.__name__} ended with status {status}")
