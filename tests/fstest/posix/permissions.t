#!/usr/bin/env bash
# What the permission bits allow, for the owner, the group and others.
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

# allows RIGHTS NEEDED CALL... expects success if RIGHTS has every needed bit.
allows() {
  if ((($1 & $2) == $2)); then ok "${@:3}"; else expect EACCES "${@:3}"; fi
}

# rights BITS asserts that the caller has just these on f and d.
rights() {
  allows "$1" 4 open f O_RDONLY
  allows "$1" 2 open f O_WRONLY
  allows "$1" 6 open f O_RDWR
  allows "$1" 6 open f O_RDONLY,O_TRUNC
  allows "$1" 2 truncate f 0
  allows "$1" 4 access f R_OK
  allows "$1" 2 access f W_OK
  allows "$1" 1 access f X_OK
  allows "$1" 4 open d O_RDONLY
  allows "$1" 1 stat d/empty size
  allows "$1" 1 chdir d
  allows "$1" 3 access d W_OK,X_OK
  allows "$1" 3 mkdir d/new 0755
  rmdir d/new 2>/dev/null
}

put f
ok mkdir d 0755 : open d/empty O_CREAT 0644

# Each class has the bits in turn, while the other two have the opposite ones.
for bits in 7 6 5 4 3 2 1 0; do
  rest=$((7 - bits))
  ok chmod f "0$bits$rest$rest" : chmod d "0$bits$rest$rest"
  rights "$bits"
  several_users || continue
  as root ok chown f -1 "$team" : chown d -1 "$team"
  ok chmod f "0$rest$bits$rest" : chmod d "0$rest$bits$rest"
  as bob+team rights "$bits"
  as carol rights "$rest"
done

# A directory that can be read but not searched gives its names alone.
expect empty chmod d 0400 : list d
is d/empty size EACCES
expect EACCES chmod d 0300 : list d
is d/empty size 0
expect EACCES chmod d 0700 : list d : chmod d 0300 : list d
ok chmod d 0700 : mkdir d/sub 0755 : open d/sub/empty O_CREAT 0644
expect EACCES stat d/sub/empty size : chmod d 0 : stat d/sub/empty size
expect EACCES chmod d 0700 : chdir d : chmod . 0 : stat empty size
expect EACCES mkdir born-shut 0600 : stat born-shut/x size
# A directory above the current one has no say.
ok chmod d 0700 : open d O_PATH : chdir d/sub : chmod .. 0 : open empty O_RDONLY
ok chmod d 0700 : chdir d/sub : chmod .. 0 : mkdir new 0755
ok chmod d 0700

# Running a program takes the caller's execute bit, and not the read bit.
install -o "$alice" -m 0755 "$(command -v sleep)" sleep
ok spawn ./sleep 0
expect EACCES chmod sleep 0644 : spawn ./sleep 0
expect EACCES chmod sleep 0655 : spawn ./sleep 0
ok chmod sleep 0100 : spawn ./sleep 0

# A file that its owner may only write.
put drop-box old 0200
ok open drop-box O_WRONLY,O_APPEND : write %0 er
ok chmod drop-box 0600
holds drop-box older

if several_users; then
  ok chmod f 0 : chmod d 0
  as root ok open f O_RDWR : stat d/empty size : mkdir d/new 0755
  as root expect EACCES access f X_OK
  as root ok chmod f 0001 : access f X_OK
  as bob expect EACCES spawn ./sleep 0
fi

finish
