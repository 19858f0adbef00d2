#!/usr/bin/env bash
# The EPERM that each call gives for an immutable or append-only file.
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

put f content 0666
put other
ok mkdir d 0777 : open d/f O_CREAT 0644 : mkdir d/sub 0755
expect EPERM open f O_RDONLY : inodeflags %0 FS_IMMUTABLE_FL
several_users || finish
as root ok open f O_RDONLY : inodeflags %0 FS_IMMUTABLE_FL : inodeflags %0 0

# The flags must also bind when they are set behind a mirror.
real=${FSTEST_REAL_DIR-${top%/*}}/${top##*/}
set_flags() { as root ok open "$real/f" O_RDONLY : inodeflags %0 "$1" : open "$real/d" O_RDONLY : inodeflags %1 "$1"; }

for flag in FS_IMMUTABLE_FL FS_APPEND_FL; do
  set_flags "$flag"
  holds f content
  expect EPERM open f O_WRONLY
  expect EPERM open f O_WRONLY,O_APPEND,O_TRUNC
  expect EPERM truncate f 0
  expect EPERM chmod f 0600
  expect EPERM chown f "$alice" -1
  expect EPERM utimensat AT_FDCWD f 1.0 1.0 0
  expect EPERM setxattr f user.a v 0
  expect EPERM link f new
  expect EPERM rename f new
  expect EPERM rename other f
  as root expect EPERM unlink f
  expect EPERM unlink d/f
  expect EPERM rmdir d/sub
  if [[ $flag == FS_IMMUTABLE_FL ]]; then
    expect EPERM open f O_WRONLY,O_APPEND
    expect EPERM open d/new O_CREAT 0644
    expect EPERM mkdir d/new 0755
    expect EPERM symlink f d/new
    expect EPERM mkfifo d/new 0644
  else
    expect contents open f O_RDWR,O_APPEND : write %0 s : read %0 0 9
    expect EPERM open f O_WRONLY,O_APPEND : ftruncate %0 0
    expect EPERM open f O_WRONLY,O_APPEND : fallocate %0 FALLOC_FL_PUNCH_HOLE,FALLOC_FL_KEEP_SIZE 0 1
    ok mkdir d/new 0755
  fi
  set_flags 0
done
ok unlink f

finish
