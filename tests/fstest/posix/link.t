#!/usr/bin/env bash
# link(2). ENOSPC is in small/full.t, and immutable files are in flags.t.
# Not provoked: EDQUOT (needs quotas), EIO (needs a failing disk), ENOMEM
# (exhausts the machine). EMLINK takes 65,000 links, so only the long form has it.
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

put source
creation link source {}
path_errors link {} new
descriptor_errors linkat {} source AT_FDCWD new 0
descriptor_errors linkat AT_FDCWD source {} new 0

ok mkdir d 0755
for type in "${leaf_types[@]}"; do
  make_node "$type" a
  inode=$(call stat a inode)
  stamp . d a
  ok link a d/b
  moved . none
  moved d mc
  moved a c
  ok link d/b c
  for name in a d/b c; do is "$name" type,inode,nlink "$type,$inode,3"; done
  ok unlink a
  is c nlink 2
  ok unlink c
  is d/b inode,nlink "$inode,1"
  ok unlink d/b
done

# All the names show one file.
put f one
ok link f g
ok open g O_WRONLY,O_APPEND : write %0 two : chmod g 0600
holds f onetwo
is f size,mode 6,0600
ok unlink f : truncate g 2
holds g on

ok symlink g s : symlink nowhere dangling : link s followed AT_SYMLINK_FOLLOW
is followed type,nlink file,2
expect ENOENT link dangling new AT_SYMLINK_FOLLOW
expect ENOENT link missing new
expect ENOENT link g new/
expect EEXIST link g g
expect EPERM link d new
expect EINVAL link g new 1
expect EXDEV link /proc/self/status new
expect ENOENT open gone O_CREAT 0644 : fcntl %0 F_DUPFD 100 : unlink gone : link /proc/self/fd/100 new AT_SYMLINK_FOLLOW
ok chmod g 0 : link g unreadable

if [[ ${GUARDFS_TEST_LONG-} ]]; then
  ok mkdir many 0755 : open many/f O_CREAT 0644 : links many/f 64999
  is many/f nlink 65000
  expect EMLINK link many/f new
fi

if several_users; then
  ok chmod d 0777 : chmod g 0666
  as bob ok link g d/bobs
  is d/bobs uid,gid "$alice,$alices"
  as root expect EPERM link d new
  as root expect EXDEV bind d d 0 : link g d/new
  as root ok open g O_PATH : linkat %0 '' AT_FDCWD by-descriptor AT_EMPTY_PATH
  if (($(</proc/sys/fs/protected_hardlinks))); then
    for mode in 0644 04666; do
      ok chmod g "$mode"
      as bob expect EPERM link g d/new
    done
  fi
fi

finish
