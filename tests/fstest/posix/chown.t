#!/usr/bin/env bash
# chown(2). Immutable files are in flags.t.
# Not provoked: EIO (needs a failing disk), ENOMEM (exhausts the machine).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

path_errors chown {} -1 -1
descriptor_errors fchownat {} x -1 -1 0

for type in dir "${leaf_types[@]}"; do
  make_node "$type" x
  for ids in "$alice $alices" "-1 $alices" "-1 -1"; do
    stamp x
    ok lchown x "${ids% *}" "${ids#* }"
    moved x c
  done
  if several_users; then
    stamp x
    expect EPERM lchown x "$bob" -1
    expect EPERM lchown x -1 "$team"
    as bob expect EPERM lchown x "$bob" -1
    as bob+team expect EPERM lchown x -1 "$team"
    as bob expect EPERM lchown x "$alice" -1
    moved x none
    as alice+team expect "$alice,$team" lchown x -1 "$team" : stat x uid,gid
    expect "$alice,$alices" lchown x -1 "$alices" : stat x uid,gid
    as root expect "$bob,$alices" lchown x "$bob" -1 : stat x uid,gid
    as root expect 4000000000,4000000001 lchown x 4000000000 4000000001 : stat x uid,gid
    as bob ok lchown x -1 -1
  fi
  rm -rf x
done

# Set-user-ID goes, and so does set-group-ID with the group's execute bit,
# whoever calls. A directory keeps both.
put f
ok mkdir d 0755 : mkfifo fifo 0644
for row in f:6755:0755 f:4644:0644 f:2644:2644 f:6744:2744 f:1755:1755 fifo:6755:0755 d:6755:6755; do
  IFS=: read -r name before after <<<"$row"
  expect "$after" chmod "$name" "0$before" : chown "$name" "$alice" "$alices" : stat "$name" mode
  expect "$after" chmod "$name" "0$before" : chown "$name" -1 -1 : stat "$name" mode
  several_users || continue
  as root expect "$after" chmod "$name" "0$before" : chown "$name" "$alice" -1 : stat "$name" mode
done

ok symlink f s : symlink nowhere dangling : symlink loop loop
ok open f O_RDONLY : fchown %0 "$alice" "$alices"
ok open f O_PATH : fchownat %0 '' "$alice" "$alices" AT_EMPTY_PATH
expect ENOENT chown dangling -1 -1
expect ELOOP chown loop -1 -1
expect EBADF fchown 99 -1 -1
expect EINVAL fchownat AT_FDCWD f -1 -1 1

if several_users; then
  # A stranger cannot clear the bits by a chown that changes no id.
  ok chmod f 06755
  as bob expect EPERM chown f -1 -1
  is f mode 6755
  # An owner outside the file's group loses set-group-ID in any case.
  as root ok chown f -1 "$team" : chmod f 02644
  expect 0644 chown f -1 "$alices" : stat f mode
  as root ok chown s "$bob" "$bobs" : chmod f 0600
  is f uid,gid "$bob,$bobs"
  is s uid,gid "$alice,$alices"
  expect EACCES open f O_RDONLY
  as bob ok open f O_RDONLY
  as root expect EROFS bind f f MS_RDONLY : chown f 0 0
fi

finish
