#!/usr/bin/env bash
# mknod(2). ENOSPC is in small/full.t.
# Not provoked: EDQUOT (needs quotas), ENOMEM (exhausts the machine).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

creation mknod {} S_IFREG,0644
ownership mknod {} S_IFREG,0644
ownership mknod {} S_IFSOCK,0644
umasks mknod {}
descriptor_errors mknodat {} x S_IFREG,0644

for row in 0:file S_IFREG:file S_IFIFO:fifo S_IFSOCK:socket; do
  masked 027 ok mknod x "${row%:*},0666" 0x103
  is x type,mode,nlink,size,device "${row#*:},0640,1,0,0:0"
  ok unlink x
done
expect abc mknod f 0644 : open f O_RDWR : write %0 abc : read %0 0 9
expect EPERM mknod x S_IFDIR,0755
expect EINVAL mknod x S_IFLNK,0755
expect EINVAL mknod x 0170644
expect EPERM mknod x S_IFCHR,0644 0x103
expect EPERM mknod x S_IFBLK,0644 0x103
absent x

# Binding a socket makes its node.
masked 022 ok listen socket : connect socket
is socket type,mode socket,0755
expect EADDRINUSE listen socket
expect ECONNREFUSED connect socket
ok listen first : rename first second : connect second
expect EACCES listen private : chmod private 0577 : connect private

# Major 60 is set aside for local use, so no driver answers to it.
if several_users; then
  for row in S_IFCHR:char S_IFBLK:block; do
    as root ok mknod x "${row%:*},0640" 0x3c07 : mknod wide "${row%:*},0600" 0xfffffffe
    is x type,mode,device,uid "${row#*:},0640,60:7,0"
    is wide device 4095:1048574
    as root expect EEXIST mknod x "${row%:*},0640" 0x3c07
    if [[ $(call mountflag . ST_NODEV) == true ]]; then errno=EACCES; else errno=ENXIO; fi
    as root expect "$errno" open x O_RDONLY
    as root expect "0600,$bob,60:7" chmod x 0600 : chown x "$bob" -1 : link x y : rename y z : stat z mode,uid,device
    ok unlink x : unlink z : unlink wide
  done
fi

finish
