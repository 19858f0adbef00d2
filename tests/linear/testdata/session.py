"""One session's part: read a shared file, then write it back by some route."""

import ctypes
import errno
import json
import os
import random
import time
from contextlib import contextmanager, suppress

libc = ctypes.CDLL(None, use_errno=True)
log = []
# Descriptors by name and access mode. They stay open while others write.
held = {}


@contextmanager
def opened(path, flags):
    fd = os.open(path, flags, 0o644)
    try:
        yield fd
    finally:
        os.close(fd)


def read(path):
    with opened(path, os.O_RDONLY) as fd:
        return os.read(fd, 1 << 16)


def temporary(record):
    """A new file with the record in it. Its name is never used again."""
    name = f"temp-{record.decode().strip()}"
    with opened(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as fd:
        os.write(fd, record)
    return name


def put(flags):
    def write(path, record):
        with opened(path, flags) as fd:
            os.write(fd, record)

    return write


def by_ftruncate(path, record):
    with opened(path, os.O_WRONLY) as fd:
        os.ftruncate(fd, 0)
        os.write(fd, record)


def by_rename(path, record):
    os.rename(temporary(record), path)
    let_go()


def by_exchange(path, record):
    at_cwd, exchange = -100, 2
    if libc.renameat2(at_cwd, temporary(record).encode(), at_cwd, path.encode(), exchange):
        raise OSError(ctypes.get_errno(), "renameat2")
    let_go()


def let_go():
    """A session that has moved a file away itself may go on writing to it there."""
    while held:
        os.close(held.popitem()[1])


def by_copy(path, record):
    with opened(temporary(record), os.O_RDONLY) as source, opened(path, os.O_WRONLY) as fd:
        os.copy_file_range(source, fd, len(record))


def hold(path, access):
    if (path, access) not in held:
        held[path, access] = os.open(path, access)
    return held[path, access]


def read_held(path):
    return os.pread(hold(path, os.O_RDWR), 1 << 16, 0)


def put_held(access):
    def write(path, record):
        fd = hold(path, access)
        try:
            os.pwrite(fd, record, 0)
        finally:
            # A file is half written until its writer closes it. After a refusal
            # the name may be another file's.
            os.close(held.pop((path, access)))
            with suppress(OSError):  # If this is refused, the next write opens it.
                hold(path, access)

    return write


def replaces(seen, record):
    return record


def overlays(seen, record):
    return record + seen[len(record) :]


def appends(seen, record):
    return seen + record


# How each route reads, how it writes, and what the file then holds.
ROUTES = {
    "truncate": (read, put(os.O_WRONLY | os.O_TRUNC), replaces),
    "ftruncate": (read, by_ftruncate, replaces),
    "pwrite": (read, put(os.O_RDWR), overlays),
    "append": (read, put(os.O_WRONLY | os.O_APPEND), appends),
    "copy": (read, by_copy, overlays),
    "held": (read, put_held(os.O_WRONLY), overlays),
    "held to read too": (read_held, put_held(os.O_RDWR), overlays),
    "rename": (read, by_rename, replaces),
    "exchange": (read, by_exchange, replaces),
}


def note(way, start, **facts):
    log.append({**way, "start": start, "end": time.monotonic_ns(), **facts})


def look(way):
    start = time.monotonic_ns()
    seen = ROUTES[way["route"]][0](way["name"])
    note(way, start, seen=seen.decode())
    return seen


def change(way, seen):
    """Reports whether the write was acknowledged."""
    _, write, effect = ROUTES[way["route"]]
    record = f"{SESSION:02}-{len(log):06}\n".encode()
    start = time.monotonic_ns()
    try:
        write(way["name"], record)
    except OSError as e:
        if e.errno != errno.ESTALE:
            raise
        note(way, start, seen=seen.decode(), record=record.decode(), refused=True)
        return False
    note(way, start, seen=seen.decode(), record=record.decode(), wrote=effect(seen, record).decode())
    return True


def race(ways):
    """Goes on until a write has been acknowledged by each of the ways."""
    chance = random.Random(SESSION)
    chance.shuffle(ways)
    for way in ways:
        while True:
            seen = look(way)
            time.sleep(chance.choice([0, 0, 0.001]))
            if change(way, seen):
                break
            time.sleep(chance.random() / 500)


def report():
    print(json.dumps(log))
