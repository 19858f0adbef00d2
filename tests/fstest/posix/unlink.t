#!/usr/bin/env bash
# unlink(2). Immutable files are in flags.t.
# Not provoked: EIO (needs a failing disk), ENOMEM (exhausts the machine).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

path_errors unlink {}
descriptor_errors unlinkat {} x 0

ok mkdir d 0755
for type in "${leaf_types[@]}"; do
  sticky "$type" unlink {}
  make_node "$type" d/x
  ok link d/x other
  stamp d other
  ok unlink d/x
  absent d/x
  moved d mc
  moved other c
  is other nlink 1
  ok unlink other
done
expect '' list d
expect ENOENT unlink d/x
expect EISDIR unlink d
expect EISDIR unlink .

put d/f content 0
expect ENOTDIR unlink d/f/
expect EINVAL unlinkat AT_FDCWD d/f 1
ok symlink d/f s : unlink s : chmod d 0577
stamp d d/f
expect EACCES unlink d/f
moved d none
moved d/f none
ok chmod d 0300 : unlink d/f : chmod d 0755

# An open file outlives its name, and leaves no other name behind.
unlinked=(open d/f 'O_RDWR,O_CREAT,O_EXCL' 0644 : write %0 abc : unlink d/f :)
expect file,0,3 "${unlinked[@]}" stat %0 type,nlink,size
expect abcdef "${unlinked[@]}" write %0 def : read %0 0 9
expect a "${unlinked[@]}" ftruncate %0 1 : read %0 0 9
expect 0600 "${unlinked[@]}" fchmod %0 0600 : stat %0 mode
expect 5.0 "${unlinked[@]}" utimensat %0 NULL 5.0 5.0 0 : stat %0 mtime
expect v "${unlinked[@]}" setxattr %0 user.a v 0 : getxattr %0 user.a 9
expect abc "${unlinked[@]}" fcntl %0 F_DUPFD 100 : open /proc/self/fd/100 O_RDONLY : read %1 0 9
expect '' "${unlinked[@]}" list d
churn=()
for i in {1..1100}; do churn+=(mknod "d/$i" 0644 : unlink "d/$i" :); done
ok "${unlinked[@]}" "${churn[@]}" write %0 def
expect abc "${unlinked[@]}" open d/f O_WRONLY,O_CREAT 0644 : write %1 new : read %0 0 9
expect new open d/f O_RDONLY : unlink d/f : rmdir d : read %0 0 9
expect file,0 open f O_CREAT 0644 : close %0 : open f O_PATH : unlink f : stat %1 type,nlink
expect fifo,0 mkfifo f 0644 : open f O_RDWR : unlink f : stat %0 type,nlink

if several_users; then
  ok mkdir d 0755 : open d/f O_CREAT 0666 : open g O_CREAT 0666
  as bob expect EACCES unlink d/f
  as root expect EBUSY bind g d/f 0 : unlink d/f
  as root expect EROFS bind d d MS_RDONLY : unlink d/f
fi

finish
