#!/usr/bin/env bash
# mkfifo(3). ENOSPC is in small/full.t. Not provoked: EDQUOT (needs quotas).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

creation mkfifo {} 0644
ownership mkfifo {} 0644
umasks mkfifo {}
descriptor_errors mknodat {} x S_IFIFO,0644

ok mkfifo p 0644
is p type,nlink,size fifo,1,0
expect ENXIO open p O_WRONLY,O_NONBLOCK
expect '' open p O_RDONLY,O_NONBLOCK : read %0 0 9
expect EAGAIN open p O_RDWR,O_NONBLOCK : read %0 0 9
expect ESPIPE open p O_RDWR : lseek %0 0 SEEK_SET
expect abc open p O_RDWR : write %0 abc : open p O_WRONLY,O_TRUNC : read %0 0 9
expect abc link p q : open p O_RDONLY,O_NONBLOCK : open q O_WRONLY : write %1 abc : read %0 0 9
stamp p
ok open p O_RDWR : write %0 abc
moved p mc

# Each end waits in open for the other.
call open p O_WRONLY : write %0 across >/dev/null &
holds p across
wait

expect EACCES chmod p 0266 : open p O_RDONLY,O_NONBLOCK
expect EACCES chmod p 0466 : open p O_RDWR

if several_users; then
  as bob ok open p O_RDWR
  ok chmod p 0644
  as bob expect EACCES open p O_RDWR
fi

finish
