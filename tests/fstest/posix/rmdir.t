#!/usr/bin/env bash
# rmdir(2). Immutable directories are in flags.t.
# Not provoked: ENOMEM (exhausts the machine).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

path_errors rmdir {}
descriptor_errors unlinkat {} x AT_REMOVEDIR
sticky dir rmdir {}

ok mkdir p 0755 : mkdir p/d 0
is p nlink 3
stamp p
ok rmdir p/d/
absent p/d
moved p mc
is p nlink 2
expect ENOENT rmdir p/d

for type in dir "${leaf_types[@]}"; do
  ok mkdir p/d 0755
  make_node "$type" p/d/x
  stamp p p/d
  expect ENOTEMPTY rmdir p/d
  [[ $type == dir ]] || expect ENOTDIR rmdir p/d/x
  moved p none
  moved p/d none
  rm -r p/d
done

ok mkdir p/d 0755 : symlink p/d link
expect ENOTDIR rmdir link
expect ENOTDIR rmdir link/
expect EINVAL rmdir p/d/.
expect ENOTEMPTY rmdir p/d/..
expect EACCES chmod p 0577 : rmdir p/d
ok chmod p 0300 : rmdir p/d : chmod p 0755

# A directory that is open or current outlives its name.
expect dir,0 mkdir d 0755 : open d O_RDONLY : rmdir d : stat %0 type,nlink
expect dir,0 mkdir d 0755 : chdir d : rmdir ../d : stat . type,nlink
expect 0700 mkdir d 0755 : open d O_RDONLY : rmdir d : fchmod %0 0700 : stat %0 mode
ok mkdir d 0755 : open d O_RDONLY : rmdir d : fsync %0
expect ENOENT mkdir d 0755 : open d O_RDONLY : rmdir d : mkdir d 0755 : mkdirat %0 x 0755
expect '' list d

if several_users; then
  as bob expect EACCES rmdir d
  as root expect EBUSY bind p d 0 : rmdir d
  as root expect EROFS mkdir p/d 0755 : bind p p MS_RDONLY : rmdir p/d
fi

finish
