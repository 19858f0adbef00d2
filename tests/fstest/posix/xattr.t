#!/usr/bin/env bash
# setxattr(2), getxattr(2), listxattr(2) and removexattr(2). Immutable files are
# in flags.t. Not provoked: EDQUOT (needs quotas), and E2BIG from listxattr
# (ext4 cannot hold 64 KiB of names).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

path_errors setxattr {} user.a v 0
path_errors getxattr {} user.a 9
path_errors listxattr {} 99
path_errors removexattr {} user.a

for type in file dir; do
  make_node "$type" x
  expect '' listxattr x 99
  expect ENODATA getxattr x user.a 9
  expect ENODATA removexattr x user.a
  expect ENODATA setxattr x user.a v XATTR_REPLACE
  stamp x
  ok setxattr x user.a first XATTR_CREATE
  moved x c
  stamp x
  expect EEXIST setxattr x user.a v XATTR_CREATE
  expect first getxattr x user.a 5
  expect 5 getxattr x user.a 0
  expect ERANGE getxattr x user.a 4
  moved x none
  expect second setxattr x user.a second XATTR_REPLACE : getxattr x user.a 9
  expect '' setxattr x user.b '' 0 : getxattr x user.b 9
  expect user.a,user.b listxattr x 14
  expect 14 listxattr x 0
  expect ERANGE listxattr x 13
  stamp x
  ok removexattr x user.b
  moved x c
  expect user.a rename x y : listxattr y 99
  expect EACCES chmod y 0577 : setxattr y user.a v 0
  expect EACCES removexattr y user.a
  expect EACCES chmod y 0377 : getxattr y user.a 9
  expect user.a listxattr y 99
  ok chmod y 0700
  rm -r y
done

put f
ok link f g : symlink f s : mkfifo p 0644
expect $'\xff\n\x01' setxattr s $'user.\xfe\n' $'\xff\n\x01' 0 : getxattr g $'user.\xfe\n' 9
expect v open f O_RDONLY : setxattr %0 user.a v 0 : getxattr %0 user.a 9
expect v open f O_WRONLY,O_TRUNC : write %0 new : getxattr f user.a 9
expect ENODATA open f O_RDONLY : fremovexattr %0 user.a : getxattr g user.a 9
expect v setxattr f "user.${longest_name:5}" v 0 : getxattr f "user.${longest_name:5}" 9
expect "$(repeat 3000)" setxattr f user.big "$(repeat 3000)" 0 : getxattr f user.big 65536
expect ENOSPC setxattr f user.bigger "$(repeat 3000)" 0
expect E2BIG setxattr f user.a "$(repeat 65537)" 0
expect ERANGE setxattr f "user.${longest_name:4}" v 0
expect ERANGE setxattr f '' v 0
expect EINVAL setxattr f user. v 0
expect EINVAL setxattr f user.a v 4
expect EFAULT setxattr f user.a FAULT 0
expect EBADF open f O_RDONLY : close %0 : setxattr %0 user.a v 0
expect ENOTSUP setxattr f unknown.a v 0
expect ENOTSUP getxattr f unknown.a 9
expect EPERM lsetxattr s user.a v 0
expect EPERM setxattr p user.a v 0
expect ENODATA getxattr p user.a 9
expect EPERM setxattr f trusted.a v 0
expect EPERM setxattr f security.a v 0

if several_users; then
  put shared '' 0644
  as root ok setxattr shared trusted.a secret 0 : setxattr shared security.a label 0 : setxattr shared user.a v 0
  as root expect security.a,trusted.a,user.a listxattr shared 99
  as root expect secret getxattr shared trusted.a 9
  as root ok lsetxattr s trusted.a v 0
  expect security.a,user.a listxattr shared 99
  expect 18 listxattr shared 0
  expect ENODATA getxattr shared trusted.a 9
  expect EPERM removexattr shared trusted.a
  expect label getxattr shared security.a 9
  as bob expect v getxattr shared user.a 9
  as bob expect EACCES setxattr shared user.a w 0
  ok chmod shared 0602 : mkdir sticky 01777
  as bob ok setxattr shared user.a w 0
  as bob expect EACCES getxattr shared user.a 9
  as bob expect EPERM setxattr sticky user.a v 0
  ok setxattr sticky user.a v 0
  as root expect EROFS bind f f MS_RDONLY : setxattr f user.a v 0
  as root expect EROFS bind f f MS_RDONLY : removexattr f user.big
fi

finish
