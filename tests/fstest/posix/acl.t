#!/usr/bin/env bash
# POSIX ACLs, through their extended attributes. See acl(5).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

# An ACL that the mode can express is only the mode.
put f content
expect ENODATA getacl f access
stamp f
ok setacl f access u::7,g::5,o::1
moved f c
is f mode 0751
expect ENODATA getacl f access

# The mask stands in for the group's bits, in both directions.
for name in "u:$alice:6,g::4" "g::4,g:$alices:6"; do
  ok setacl f access "u::6,$name,m::6,o::0"
  is f mode 0660
  expect "u::6,$name,m::6,o::0" getacl f access
  expect system.posix_acl_access listxattr f 99
  expect "u::7,$name,m::1,o::4" chmod f 0714 : getacl f access
  expect 0714 removexattr f system.posix_acl_access : stat f mode
  expect ENODATA getacl f access
done
expect EACCES setacl f access "u::0,u:$alice:6,g::6,m::6,o::6" : open f O_RDONLY
ok setacl f access u::6,g::4,o::4 : open f O_RDONLY

expect EINVAL setacl f access u::6,g::4
expect EINVAL setacl f access "u::6,u:$alice:6,g::4,o::4"
expect EINVAL setacl f access u::8,g::4,o::4
expect EINVAL setxattr f system.posix_acl_access x 0
expect EACCES setacl f default u::6,g::4,o::4

# A default ACL takes the umask's place, and passes to subdirectories.
inherited="u::7,u:$alice:7,g::5,m::7,o::4"
ok mkdir d 0755 : setacl d default "$inherited"
is d mode 0755
expect "$inherited" getacl d default
masked 077 ok open d/file O_CREAT 0666 : mkdir d/dir 0777 : mkfifo d/fifo 0640 : mknod d/node 0666 : symlink file d/symlink
is d/file mode 0664
expect "u::6,u:$alice:7,g::5,m::6,o::4" getacl d/file access
is d/dir mode 0774
expect "$inherited" getacl d/dir access
expect "$inherited" getacl d/dir default
expect "u::6,u:$alice:7,g::5,m::4,o::0" getacl d/fifo access
is d/node mode 0664
is d/symlink mode 0777
masked 077 expect 0664 open d O_TMPFILE,O_RDWR 0666 : stat %0 mode
masked 077 expect 0664 open d/dir/deeper O_CREAT 0666 : stat %0 mode
expect ENODATA rename f d/f : getacl d/f access
ok setacl d default u::6,g::6,o::0
masked 077 expect 0660 open d/minimal O_CREAT 0777 : stat %0 mode
ok removexattr d system.posix_acl_default
masked 077 expect 0600 open d/after O_CREAT 0666 : stat %0 mode
expect EACCES stat d/f size : setacl d access u::6,g::7,o::7 : stat d/f size
ok chmod d 0755

if several_users; then
  put f content 0600
  as bob expect EACCES open f O_RDONLY
  ok setacl f access "u::6,u:$bob:6,g::0,g:$team:4,m::6,o::0"
  as bob ok open f O_RDWR : write %0 x
  as carol expect EACCES open f O_RDONLY
  as carol+team ok open f O_RDONLY
  as carol+team expect EACCES open f O_WRONLY
  as bob expect EPERM setacl f access u::6,g::6,o::6
  as bob expect EPERM removexattr f system.posix_acl_access
  ok chmod f 0640
  as bob expect EACCES open f O_WRONLY
  # A named entry decides, even where others may do more.
  ok setacl f access "u::6,u:$bob:0,g::4,m::4,o::4"
  as bob expect EACCES open f O_RDONLY
  ok removexattr f system.posix_acl_access
  as bob ok open f O_RDONLY

  ok setacl d access "u::7,u:$bob:7,g::0,m::7,o::1" : setacl d default "u::7,u:$carol:6,g::0,m::7,o::0"
  as carol expect EACCES mkdir d/carols 0755
  as bob masked 077 ok open d/bobs O_CREAT 0666
  is d/bobs mode,uid "0660,$bob"
  as carol ok open d/bobs O_RDWR
  expect EACCES open d/bobs O_RDONLY

  # Like chmod, an ACL from outside the file's group clears set-group-ID.
  as root ok chown f -1 "$team" : chmod f 02755
  as alice+team expect 2750 setacl f access u::7,g::5,o::0 : stat f mode
  expect 0755 setacl f access u::7,g::5,o::5 : stat f mode
fi

finish
