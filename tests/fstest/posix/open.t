#!/usr/bin/env bash
# open(2). ENOSPC is in small/full.t, and immutable files are in flags.t.
# Not provoked: EDQUOT (needs quotas), ENFILE and ENOMEM (exhaust the machine),
# EBUSY and ENODEV (need a device in use), EOVERFLOW and EFBIG (32-bit callers),
# EOPNOTSUPP (a file system without O_TMPFILE), EINTR (Go restarts the call).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

creation open {} O_WRONLY,O_CREAT,O_EXCL 0644
ownership open {} O_WRONLY,O_CREAT 0644
umasks open {} O_WRONLY,O_CREAT
path_errors open {} O_RDONLY
descriptor_errors openat {} x O_RDONLY
set_id_bits open {} O_WRONLY,O_TRUNC
set_id_bits open {} O_WRONLY : write %0 x

# Creating, and opening what exists.
expect ENOENT open f O_RDONLY
put f hello 0640
is f type,mode,nlink,size file,0640,1,5
stamp . f
ok open f O_WRONLY,O_CREAT 0777
ok open f O_RDWR
moved . none
moved f none
is f mode 0640
expect hello open . O_PATH : openat %0 f O_RDONLY : read %1 0 9
ok open set-id O_CREAT 06755
is set-id mode 6755

# What each kind of descriptor can do.
expect EBADF open f O_RDONLY : write %0 x
expect EBADF open f O_WRONLY : read %0 0 1
expect EBADF open f O_PATH : read %0 0 1
expect EBADF open f 3 : read %0 0 1
expect Jello open f O_RDWR : write %0 J : read %0 0 9
ok open f O_WRONLY,O_APPEND : lseek %0 0 SEEK_SET : write %0 1
ok open f O_WRONLY,O_APPEND : open f O_WRONLY,O_APPEND : write %0 2 : write %1 3 : write %0 4
ok open f O_WRONLY,O_SYNC : write %0 h
ok open f O_WRONLY,O_DSYNC : write %0 he : fsync %0
holds f hello1234
ok open f O_WRONLY,O_APPEND : fcntl %0 F_SETFL 0 : write %0 y
ok open f O_WRONLY : fcntl %0 F_SETFL O_APPEND : write %0 5
holds f yello12345
stamp f
ok open f O_WRONLY : write %0 x
moved f mc
stamp f
ok open f O_WRONLY : write %0 ''
moved f none

# O_TRUNC changes the times even of an empty file, and even with O_RDONLY.
for flags in O_WRONLY O_RDWR O_RDONLY; do
  ok open f O_WRONLY : write %0 content
  for _ in full empty; do
    stamp f
    ok open f "$flags,O_TRUNC"
    is f size 0
    moved f mc
  done
done

# Directories, symlinks and sockets.
ok mkdir d 0755 : symlink f link : symlink made dangling : symlink loop loop : mknod socket S_IFSOCK,0644
ok open d O_RDONLY,O_DIRECTORY : fsync %0
for flags in O_WRONLY O_RDWR O_RDONLY,O_TRUNC O_RDONLY,O_CREAT; do expect EISDIR open d "$flags"; done
expect EISDIR open d O_RDONLY : read %0 0 1
expect EISDIR open new/ O_CREAT 0644
expect ENOTDIR open f O_DIRECTORY
expect ENOTDIR open f/ O_RDONLY
expect ELOOP open loop O_RDONLY
expect ELOOP open link O_NOFOLLOW
expect symlink open link O_PATH,O_NOFOLLOW : stat %0 type
expect ENOENT open dangling O_RDONLY
ok open dangling O_WRONLY,O_CREAT 0600
is made type,mode file,0600
expect ENXIO open socket O_RDONLY

# O_TMPFILE.
stamp d
expect file,0640,0,3 open d O_TMPFILE,O_RDWR 0640 : write %0 abc : stat %0 type,mode,nlink,size
moved d none
expect '' list d
masked 027 expect 0750 open d O_TMPFILE,O_RDWR 0777 : stat %0 mode
ok open d O_TMPFILE,O_RDWR 0640 : write %0 abc : fcntl %0 F_DUPFD 100 : link /proc/self/fd/100 d/named AT_SYMLINK_FOLLOW
is d/named nlink,uid,gid "1,$alice,$alices"
holds d/named abc
expect ENOENT open d O_TMPFILE,O_RDWR,O_EXCL 0640 : fcntl %0 F_DUPFD 100 : link /proc/self/fd/100 d/never AT_SYMLINK_FOLLOW
expect EINVAL open d O_TMPFILE,O_RDONLY 0640
expect ENOTDIR open f O_TMPFILE,O_RDWR 0640
expect EACCES chmod d 0555 : open d O_TMPFILE,O_RDWR 0640

# Limits, leases and running programs.
expect EMFILE setrlimit RLIMIT_NOFILE 3 : open f O_RDONLY
put leased
expect EAGAIN open leased O_RDONLY : fcntl %0 F_SETLEASE F_RDLCK : open leased O_WRONLY,O_NONBLOCK
install -o "$alice" -m 0755 "$(command -v sleep)" sleep
for flags in O_WRONLY O_RDWR O_RDONLY,O_TRUNC; do expect ETXTBSY spawn ./sleep 9 : open sleep "$flags"; done
is sleep size "$(stat -Lc %s "$(command -v sleep)")"
ok spawn ./sleep 9 : open sleep O_RDONLY

# A descriptor keeps the rights that it was opened with.
expect ab open readonly O_RDWR,O_CREAT 0444 : write %0 abc : ftruncate %0 2 : read %0 0 9
expect ab open closed O_RDWR,O_CREAT 0 : write %0 abc : ftruncate %0 2 : read %0 0 9
put later abc
expect abc open later O_RDONLY : chmod later 0 : read %0 0 9
expect xbc chmod later 0600 : open later O_RDWR : chmod later 0 : write %0 x : read %0 0 9
expect xbc chmod later 0600 : mkdir shut 0700 : rename later shut/f : open shut/f O_RDONLY : chmod shut 0 : read %0 0 9
expect 1 chmod shut 0700 : open shut/f O_RDWR : chmod shut 0 : ftruncate %0 1 : stat %0 size
ok chmod shut 0700 : open shut/f O_RDWR : chmod shut 0 : fchmod %0 0640

if several_users; then
  ok chmod f 0666
  ok open f O_NOATIME
  as bob expect EPERM open f O_NOATIME
  as root ok open f O_NOATIME
  for flags in O_WRONLY O_RDWR O_RDONLY,O_TRUNC; do as root expect EROFS bind f f MS_RDONLY : open f "$flags"; done
  # In a set-group-ID directory, only a member can make a set-group-ID program.
  as root ok mkdir project 0777 : chown project 0 "$team" : chmod project 02777
  as bob ok open project/outsider O_CREAT 02755
  is project/outsider mode,gid "0755,$team"
  as bob+team ok open project/member O_CREAT 02755
  is project/member mode,gid "2755,$team"
  as bob expect "$bob,$team" open project O_TMPFILE,O_RDWR 0600 : stat %0 uid,gid
fi

finish
