#!/usr/bin/env bash
# The ENOSPC of each call. It fills the file system, so it takes a small one:
#   mount -t tmpfs -o size=1m,nr_inodes=64 tmpfs DIR
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

read -r blocks block inodes < <(stat -fc '%b %S %c' .)
((blocks * block <= 1 << 26 && inodes > 0 && inodes <= 1000)) || bail_out "this needs a file system of at most 64 MiB and 1000 inodes"

put kept content
put empty
ok mkdir d 0755
expect ENOSPC open empty O_WRONLY : fallocate %0 0 0 $((1 << 27))
head -c $((1 << 27)) /dev/zero >filler 2>/dev/null
expect ENOSPC open empty O_WRONLY : write %0 x
expect ENOSPC open empty O_WRONLY : fallocate %0 0 0 1
expect ENOSPC open kept O_RDONLY : open empty O_WRONLY : copyrange %0 %1 7
expect ENOSPC symlink "$(repeat 2000)" long
is empty size 0
holds kept content
ok unlink filler
# A mount may hold the removed file for a moment longer.
sleep 0.2
ok open empty O_WRONLY : write %0 x

for ((i = 0; i < inodes; i++)); do : >"d/$i"; done 2>/dev/null
expect ENOSPC open new O_CREAT 0644
expect ENOSPC open . O_TMPFILE,O_RDWR 0644
expect ENOSPC mkdir new 0755
expect ENOSPC symlink kept new
expect ENOSPC link kept new
expect ENOSPC mknod new S_IFSOCK,0644
expect ENOSPC mkfifo new 0644
expect ENOSPC rename kept new RENAME_WHITEOUT
absent new
holds kept content
ok unlink d/0 : unlink d/1
sleep 0.2
ok mkdir new 0755

finish
