#!/usr/bin/env bash
# symlink(2) and readlink(2). ENOSPC is in small/full.t, and EPERM is in flags.t.
# Not provoked: EDQUOT (needs quotas), EIO (needs a failing disk), ENOMEM
# (exhausts the machine).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

creation symlink target {}
ownership symlink target {}
descriptor_errors symlinkat target {} x

# ext4 keeps a target of under 60 bytes in the inode.
for target in f ../up /no/such/path a//b/./ $'new\nline\xff' "$(repeat 59)" "$(repeat 60)" "$(repeat 4095)"; do
  masked 077 ok symlink "$target" s
  is s type,mode,nlink,size "symlink,0777,1,${#target}"
  expect "$target" readlink s
  ok unlink s
done
expect ENAMETOOLONG symlink "$(repeat 4096)" s
expect ENOENT symlink '' s
expect EFAULT symlink FAULT s
expect ENOENT symlink f s/

put f content
stamp f
ok symlink f s : mkdir d 0755 : symlink ../s d/up : symlink d to-d
moved f none
is f nlink 1
holds to-d/up content
is to-d/ type dir
expect EINVAL readlink f
expect EINVAL readlink d
expect ENOENT readlink missing
expect ENOENT unlink f : open s O_RDONLY
expect other symlink other t : readlink s : rename t s : readlink s

# The kernel follows 40 links and no more.
put hop0 end
hops=()
for i in {1..41}; do hops+=(: symlink "hop$((i - 1))" "hop$i"); done
ok "${hops[@]:1}"
holds hop40 end
expect ELOOP open hop41 O_RDONLY

finish
