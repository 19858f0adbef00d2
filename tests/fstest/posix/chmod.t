#!/usr/bin/env bash
# chmod(2). Immutable files are in flags.t.
# Not provoked: EIO (needs a failing disk), ENOMEM (exhausts the machine),
# EINVAL and ENOTSUP (the C library's answers to flags, not the kernel's).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

path_errors chmod {} 0644
descriptor_errors fchmodat {} x 0644

for type in dir file fifo socket; do
  make_node "$type" x
  for mode in 0000 0421 0777 1000 2070 4700 7777 0755; do
    expect "$type,$mode" chmod x "0$mode" : stat x type,mode
  done
  # Even the same mode moves the change time.
  stamp . x
  ok chmod x 0755
  moved x c
  moved . none
  if several_users; then
    ok chmod x 0777
    stamp x
    as bob expect EPERM chmod x 0700
    moved x none
    as root expect 0600 chmod x 0600 : stat x mode
    # Set-group-ID is dropped silently unless the owner is in the group.
    as root ok chown x -1 "$team"
    expect 0755 chmod x 02755 : stat x mode
    as alice+team expect 2755 chmod x 02755 : stat x mode
    as root expect 6700 chmod x 06700 : stat x mode
    as root expect EROFS bind x x MS_RDONLY : chmod x 0700
  fi
  rm -rf x
done

put f
expect file,0600 chmod f S_IFDIR,0600 : stat f type,mode
masked 077 expect 0666 chmod f 0666 : stat f mode
expect 0640 open f O_RDONLY : fchmod %0 0640 : stat f mode
ok symlink f s : symlink nowhere dangling : symlink loop loop : chmod s 0604
is f mode 0604
is s mode 0777
expect ENOENT chmod dangling 0644
expect ELOOP chmod loop 0644
expect EBADF fchmod 99 0644
expect EBADF open f O_PATH : fchmod %0 0644

if several_users; then
  ok chmod f 0666
  as bob expect EPERM open f O_RDWR : fchmod %0 0600
  as bob expect EPERM chmod f 0666
  ok chmod f 04666
  as bob expect EPERM chmod f 0666
fi

finish
