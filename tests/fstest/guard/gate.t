#!/usr/bin/env bash
# The gate's verdict on each system call that changes a file.
# shellcheck source=tests/fstest/guard/lib.sh
. "$(dirname "$0")/lib.sh"

# Each route changes the content of {}.
routes=(
  'open {} O_WRONLY,O_TRUNC'
  'open {} O_RDONLY,O_TRUNC'
  'open {} O_WRONLY,O_CREAT,O_TRUNC 0644'
  'open {} O_WRONLY : write %0 x'
  'open {} O_RDWR : write %0 x'
  'open {} O_WRONLY,O_APPEND : write %0 x'
  'truncate {} 1'
  'open {} O_WRONLY : ftruncate %0 1'
  'open {} O_WRONLY : fallocate %0 0 0 99'
  'open {} O_WRONLY : fallocate %0 FALLOC_FL_PUNCH_HOLE,FALLOC_FL_KEEP_SIZE 0 1'
  'open source O_RDONLY : open {} O_WRONLY : copyrange %0 %1 3'
  'open source O_RDONLY : open {} O_WRONLY : sendfile %1 %0 3'
  'open {}.new O_CREAT 0644 : rename {}.new {}'
  'open {}.new O_CREAT 0644 : rename {}.new {} RENAME_EXCHANGE'
  'symlink {} link : rename link {}.link : truncate {}.link 1'
)

# refused SESSION CODE PATH TEXT CALL... asserts a refusal that changes nothing.
# It may come at the open or at the change.
refused() {
  local before result
  before=$(call stat "$3" inode,mtime)
  result=$(by "$1" call "${@:5}")
  who=$1 same ESTALE "${result% in open}" "${*:5}"
  told "$2"
  is "$3" inode,mtime "$before"
  holds "$3" "$4"
}

put source new
for i in "${!routes[@]}"; do
  read -ra route <<<"${routes[i]//'{}'/f$i}"
  put "f$i" old
  refused a FS_NOT_OBSERVED "f$i" old "${route[@]}"
  by a sees "f$i" old
  by b sees "f$i" old
  by b ok open "f$i" O_WRONLY : write %0 bbb
  refused a FS_STALE_VERSION "f$i" bbb "${route[@]}"
  by a sees "f$i" bbb
  by a ok "${route[@]}"
  told ''
  [[ $(call open "f$i" O_RDONLY : read %0 0 999) != bbb ]]
  same 0 $? "f$i changed"
done

# What leaves the content alone needs no observation, and gives none.
put f old
by a ok chmod f 0600 : chown f -1 -1 : utimensat AT_FDCWD f 1.0 1.0 0 : setxattr f user.a v 0 : removexattr f user.a : link f hard
by a expect 3 list . : open f O_PATH : stat f size
refused a FS_NOT_OBSERVED f old truncate f 0
refused a FS_NOT_OBSERVED hard old truncate hard 0
by a expect EEXIST open f O_WRONLY,O_CREAT,O_EXCL 0644

# A refused write cannot be turned into a removal.
refused a FS_NOT_OBSERVED f old unlink f
refused a FS_NOT_OBSERVED f old rename f elsewhere

# A read by a program that is no viewer counts for that process alone.
by a expect old open f O_RDONLY : read %0 0 9
refused a FS_NOT_OBSERVED f old truncate f 0
by a ok open f O_RDONLY : open f O_WRONLY : write %1 one
by a ok open f O_RDWR : read %0 0 9 : write %0 two
holds f two

# Only other bytes make a reader stale, whatever the size and times say.
by a sees f two
ok utimensat AT_FDCWD f 5.0 5.0 0 : chmod f 0644
by a ok open f O_WRONLY : write %0 aaa : utimensat %0 NULL 5.0 5.0 0
ok open f O_WRONLY : write %0 out : utimensat %0 NULL 5.0 5.0 0
refused a FS_STALE_VERSION f out truncate f 0

# Creating observes, and the observation follows the session's own renames.
by a ok mkdir d 0755 : open d/mine O_WRONLY,O_CREAT 0644 : write %0 mine
by a ok rename d e : rename e/mine e/moved
by a ok open e/moved O_WRONLY,O_APPEND : write %0 '!'

# Another session's live work cannot be removed unread.
refused b FS_NOT_OBSERVED e/moved 'mine!' unlink e/moved
by b sees e/moved 'mine!'
by b ok unlink e/moved

# Whoever had read a removed file is told once that it is gone.
by a expect ESTALE open e/moved O_WRONLY,O_CREAT 0644
told FS_STALE_VERSION
absent e/moved
by a ok open e/moved O_WRONLY,O_CREAT 0644

# Files from before a session can be removed unread.
put g old
put h old
by c ok unlink g : rename h i

# Scratch and exempt files are not gated, and neither is a session that opts out.
ok mkdir node_modules 0755
for name in node_modules/f x.o x.golden; do
  put "$name" old
  by a ok truncate "$name" 0
done
flags=(--gate warn)
by warned ok truncate i 2
told FS_NOT_OBSERVED
flags=(--gate off)
by ungated ok truncate i 1
told ''
holds i o

finish
