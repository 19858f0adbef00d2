#!/usr/bin/env bash
# fallocate(2). ENOSPC is in small/full.t, and EPERM is in flags.t.
# Not provoked: EIO (needs a failing disk), EINTR (Go restarts the call), ENOSYS
# (an old kernel), ENODEV (needs a device), ETXTBSY (needs an active swap file).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

set_id_bits open {} O_WRONLY : fallocate %0 0 0 4096

# allocate RESULT MODE OFFSET LENGTH acts on f.
allocate() { expect "$1" open f O_WRONLY : fallocate %0 "${@:2}"; }
# bytes OFFSET TEXT asserts a part of f.
bytes() { expect "$2" open f O_RDONLY : read %0 "$1" "${#2}"; }
block=4096 mib=$((1 << 20)) punch=FALLOC_FL_PUNCH_HOLE,FALLOC_FL_KEEP_SIZE

put f abcdef
stamp f
allocate 0 0 0 8
moved f mc
holds f abcdef..
allocate 0 0 0 2
is f size 8
allocate 0 FALLOC_FL_KEEP_SIZE 0 "$mib"
is f size 8
between "$mib" $((mib + 8 * block)) f allocated
allocate 0 0 "$mib" "$mib"
is f size $((2 * mib))
between $((2 * mib)) $((2 * mib + 8 * block)) f allocated
bytes $((2 * mib - 2)) ..

stamp f
allocate 0 "$punch" 1 2
moved f mc
bytes 0 a..def
stamp f
allocate 0 FALLOC_FL_ZERO_RANGE 4 1
moved f mc
bytes 0 a..d.f
allocate 0 "$punch" "$block" $((4 * mib))
is f size $((2 * mib))
between 0 $((8 * block)) f allocated
allocate 0 FALLOC_FL_ZERO_RANGE,FALLOC_FL_KEEP_SIZE $((2 * mib)) 1
is f size $((2 * mib))
allocate 0 FALLOC_FL_ZERO_RANGE $((2 * mib)) 1
is f size $((2 * mib + 1))

# Holes are found where they were punched.
ok unlink f
put f "$(repeat $((3 * block)))"
allocate 0 "$punch" "$block" "$block"
bytes $((block - 1)) x.
expect "$block" open f O_RDONLY : lseek %0 0 SEEK_HOLE
expect $((2 * block)) open f O_RDONLY : lseek %0 "$block" SEEK_DATA
expect ENXIO open f O_RDONLY : lseek %0 $((3 * block)) SEEK_DATA

# Ranges move by whole blocks.
expect $((2 * block)) open f O_WRONLY : fallocate %0 FALLOC_FL_COLLAPSE_RANGE 0 "$block" : stat f size
expect $((3 * block)) open f O_WRONLY : fallocate %0 FALLOC_FL_INSERT_RANGE 0 "$block" : stat f size
allocate EINVAL FALLOC_FL_COLLAPSE_RANGE 1 "$block"

stamp f
allocate EINVAL 0 -1 1
allocate EINVAL 0 0 0
allocate EINVAL 0 0 -1
allocate EFBIG 0 $((1 << 62)) 1
allocate EFBIG 0 $((1 << 62)) $((1 << 62))
allocate ENOTSUP FALLOC_FL_PUNCH_HOLE 0 1
allocate ENOTSUP "$punch,FALLOC_FL_ZERO_RANGE" 0 1
allocate ENOTSUP FALLOC_FL_UNSHARE_RANGE 0 1
allocate ENOTSUP 0x4000 0 1
moved f none
expect EFBIG setrlimit RLIMIT_FSIZE 100 : open f O_WRONLY : fallocate %0 0 0 "$mib"
expect EBADF open f O_RDONLY : fallocate %0 0 0 1
expect EBADF fallocate 99 0 0 1
expect ESPIPE mkfifo p 0644 : open p O_RDWR : fallocate %0 0 0 1
expect 9 open readonly O_WRONLY,O_CREAT 0444 : fallocate %0 0 0 9 : stat %0 size

finish
