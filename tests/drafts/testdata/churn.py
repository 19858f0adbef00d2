"""Seeded changes to the current directory: churn.py SEED COUNT. With no COUNT, describes it."""
import errno, os, random, shutil, stat, sys, zlib

NAMES = "abcde"


def describe():
    inodes = {}
    for path in sorted(everything()):
        st = os.lstat(path)
        line = f"{path} {st.st_mode:o}"
        if stat.S_ISREG(st.st_mode):
            with open(path, "rb") as f:
                line += f" {st.st_size} {zlib.crc32(f.read()):x}"
            if "--links" in sys.argv:
                line += f" ={inodes.setdefault(st.st_ino, path)}"
        elif stat.S_ISLNK(st.st_mode):
            line += " " + os.readlink(path)
        print(line)


def everything():
    return [os.path.join(top, name)[2:] for top, dirs, files in os.walk(".") for name in dirs + files]


def churn(rng, count):
    def old(test=os.path.lexists):
        return rng.choice(sorted(p for p in everything() if not p.startswith("noise") and test(p)) or ["none"])

    def is_file(path):
        return stat.S_ISREG(os.lstat(path).st_mode)

    def is_dir(path):
        return stat.S_ISDIR(os.lstat(path).st_mode)

    def new():
        return os.path.join(rng.choice(["", old(is_dir), old(is_dir)]), rng.choice(NAMES))

    def write(path, flags):
        data, offset = rng.randbytes(rng.choice([0, 4, 4, 5000])), rng.randrange(8)
        fd = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o644)
        os.pwrite(fd, data, offset)
        os.close(fd)

    changes = [
        lambda: write(new(), os.O_CREAT | os.O_TRUNC),
        lambda: write(new(), os.O_CREAT | os.O_TRUNC),
        lambda: write(new(), os.O_CREAT | os.O_EXCL),
        lambda: write(old(is_file), 0),
        lambda: write(old(is_file), os.O_APPEND),
        lambda: os.truncate(old(is_file), rng.randrange(9)),
        lambda: os.mkdir(new()),
        lambda: os.mkdir(new()),
        lambda: os.symlink("nowhere/" + rng.choice(NAMES), new()),
        lambda: os.link(old(is_file), new()),
        lambda: os.rename(old(), new()),
        lambda: os.rename(old(is_dir), new()),
        lambda: os.rename(old(), old()),
        lambda: os.unlink(old()),
        lambda: os.rmdir(old(is_dir)),
        lambda: shutil.rmtree(old(lambda p: is_dir(p) and "/" in p)),
        lambda: os.chmod(old(is_file), rng.choice([0o600, 0o644, 0o755])),
        lambda: os.chmod(old(is_dir), rng.choice([0o700, 0o755])),
        lambda: os.utime(old(is_file), (1, 1)),
    ]
    for _ in range(count):
        which = rng.randrange(len(changes))
        try:
            changes[which]()
        except OSError as e:
            print(which, errno.errorcode[e.errno])


if len(sys.argv) > 2:
    churn(random.Random(sys.argv[1]), int(sys.argv[2]))
else:
    describe()
