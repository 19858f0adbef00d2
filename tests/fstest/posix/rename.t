#!/usr/bin/env bash
# rename(2) and renameat2(2). ENOSPC is in small/full.t, and immutable files
# are in flags.t. Not provoked: EDQUOT (needs quotas), ENOMEM (exhausts the
# machine), EMLINK (ext4 has no limit on subdirectories).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

put source
path_errors rename {} new
path_errors rename source {}
descriptor_errors renameat {} source AT_FDCWD new
descriptor_errors renameat AT_FDCWD source {} new
sticky file rename {} sticky/y
sticky dir rename {} sticky/y
sticky file open sticky/mine O_CREAT 0644 : rename sticky/mine {}

ok mkdir p 0755 : mkdir q 0755
for type in dir "${leaf_types[@]}"; do
  make_node "$type" p/a
  inode=$(call stat p/a inode)
  stamp p q p/a
  ok rename p/a q/b
  absent p/a
  is q/b type,inode "$type,$inode"
  moved p mc
  moved q mc
  moved q/b c p/a
  rm -r q/b

  for other in dir "${leaf_types[@]}"; do
    make_node "$type" p/a
    make_node "$other" q/b
    inode=$(call stat p/a inode)
    expect EEXIST rename p/a q/b RENAME_NOREPLACE
    ok rename p/a q/b RENAME_EXCHANGE
    is p/a type "$other"
    is q/b type,inode "$type,$inode"
    case $type,$other in
    dir,dir) expect "$inode" rename q/b p/a : stat p/a inode ;;
    dir,*) expect ENOTDIR rename q/b p/a ;;
    *,dir) expect EISDIR rename q/b p/a ;;
    *) expect "$type,$inode" rename q/b p/a : stat p/a type,inode ;;
    esac
    rm -rf p/a q/b
  done
done

# A directory takes its content along, and its parents' link counts follow.
ok mkdir p/d 0755 : mkdir p/d/sub 0755
put p/d/sub/f deep
ok rename p/d/ q/d/ RENAME_NOREPLACE
is p nlink 2
is q nlink 3
is q/d/.. inode "$(call stat q inode)"
holds q/d/sub/f deep
absent p/d/sub/f
expect deep chdir q/d/sub : rename ../../d ../../e : open f O_RDONLY : read %0 0 9
put p/f shallow
stamp p q p/f q/e
ok rename p/f q/e RENAME_EXCHANGE
moved p mc
moved q mc
moved q/e c p/f
moved p/f c q/e
is p nlink 3
is q nlink 2
holds p/f/sub/f deep
holds q/e shallow
ok rename p/f p/d : mkdir empty 0755
expect ENOTEMPTY rename empty p/d
expect ENOTEMPTY rename p/d/sub p
expect EINVAL rename p p/d/inside
expect EINVAL rename p/d/sub p RENAME_EXCHANGE
expect EBUSY rename p/. new
expect EBUSY rename empty p/d/..
expect ENOTDIR rename source/ new
expect ENOTDIR rename source new/
expect ENOENT rename missing new
expect ENOENT rename source missing RENAME_EXCHANGE
expect EINVAL rename source q/e RENAME_EXCHANGE,RENAME_NOREPLACE
expect EINVAL rename source q/e RENAME_EXCHANGE,RENAME_WHITEOUT
expect EINVAL rename source new 0x100
expect EXDEV rename source /proc/self/new

# The replaced file lives on, under its other names and while it is open.
put a new
put b old
ok link b b2
stamp b2
ok rename a b
moved b2 c
is b2 nlink 1
expect 0 open b O_RDONLY : rename b2 b : stat %0 nlink
holds b old

# Between two names of one file, nothing happens.
ok link b b2
stamp . b
ok rename b b2 : rename b b
moved . none
moved b none
is b2 nlink 2

put whited content
ok rename whited out RENAME_WHITEOUT
is whited type,device,uid "char,0:0,$alice"
holds out content

# Both parents must be writable, and so must a directory whose parent changes.
expect EACCES chmod q 0577 : rename q/e new
expect EACCES rename b q/new
expect EACCES rename q/e q/new
expect EACCES chmod q 0755 : chmod empty 0577 : rename empty q/empty
ok rename empty renamed
ok chmod b 0 : rename b q/b : chmod q/e 0 : rename q/b q/e

if several_users; then
  as bob expect EACCES rename source new
  ok chmod p 0777 : chmod q 0777
  as bob expect EACCES rename p/d q/d
  as bob ok rename q/e p/e
  is p/e uid,gid "$alice,$alices"
  as bob expect "$bob,$bobs" rename p/e q/e RENAME_WHITEOUT : stat p/e uid,gid
  sticky file open sticky/mine O_CREAT 0644 : rename sticky/mine {} RENAME_EXCHANGE
  as root expect EBUSY bind p q 0 : rename q new
  as root expect EXDEV bind p p 0 : rename source p/new
  as root expect EROFS bind p p MS_RDONLY : rename p/d p/new
fi

finish
