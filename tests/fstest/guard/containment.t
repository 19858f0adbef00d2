#!/usr/bin/env bash
# Each system call that changes something, inside and outside the writable roots.
# shellcheck source=tests/fstest/guard/lib.sh
. "$(dirname "$0")/lib.sh"

# Each change is to the directory {}, as `furnish` leaves it.
changes=(
  'open {}/new O_CREAT 0644'
  'open {}/f O_WRONLY'
  'open {}/f O_RDWR'
  'open {}/f O_RDONLY,O_TRUNC'
  'open {} O_TMPFILE,O_RDWR 0644'
  'truncate {}/f 1'
  'mkdir {}/new-dir 0755'
  'mknod {}/new-socket S_IFSOCK,0644'
  'mkfifo {}/new-fifo 0644'
  'symlink f {}/new-symlink'
  'link {}/f {}/new-link'
  'chmod {}/f 0600'
  'open {}/f O_RDONLY : fchmod %0 0600'
  'chown {}/f -1 -1'
  'utimensat AT_FDCWD {}/f 1.0 1.0 0'
  'setxattr {}/f user.b v 0'
  'removexattr {}/f user.a'
  'setacl {} default u::7,g::5,o::5'
  'rename {}/f {}/g RENAME_EXCHANGE'
  'rename {}/g {}/h'
  'unlink {}/f'
  'rmdir {}/d'
)

furnish() {
  ok mkdir "$1" 0755 : mkdir "$1/d" 0755 : open "$1/g" O_CREAT 0644
  put "$1/f" content
  ok setxattr "$1/f" user.a v 0
}

# each_change RESULT DIRECTORY
each_change() {
  local change words
  for change in "${changes[@]}"; do
    read -ra words <<<"$change"
    by "$session" at "$2" expect "$1" "${words[@]}"
  done
}

# sealed DIRECTORY [REAL] asserts that it can be read, and that nothing changes it.
sealed() {
  local real=${2-$1}
  by "$session" holds "$1/f" content
  by "$session" expect EROFS access "$1/f" W_OK
  expect d/,f,g list "$real"
  stamp "$real" "$real/f"
  each_change EROFS "$1"
  moved "$real" none
  moved "$real/f" none
}

# With the gate off, every refusal is containment's.
session=writer flags=(--gate off)
furnish inside
furnish ../outside/x
ok symlink ../outside/x way-out
each_change 0 inside
sealed "$top/outside/x"
sealed way-out ../outside/x
by writer expect EXDEV link ../outside/x/f stolen
by writer expect EXDEV rename ../outside/x/f stolen
by writer expect EXDEV rename inside ../outside/x/planted
by writer ok unlink way-out

session=widened flags=(--gate off --writable "$top/outside")
each_change 0 "$top/outside/x"

session=reader flags=(--gate off --mode read-only --writable "$top/ws/src")
furnish src
furnish docs
ok symlink ../docs src/way-out
sealed docs
by reader expect EROFS unlink docs/f
told FS_SANDBOX_DENIED
sealed src/way-out docs
by reader expect EROFS rename docs/f src/stolen
by reader expect EROFS rename src/f docs/planted
by reader expect EROFS rename src/f docs/f RENAME_EXCHANGE
by reader expect EROFS link docs/f src/stolen
by reader expect EROFS rename src moved
each_change 0 src
holds docs/f content

session=unconfined flags=(--gate off --mode danger-full-access)
furnish ../outside/y
each_change 0 "$top/outside/y"

finish
