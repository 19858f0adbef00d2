#!/usr/bin/env bash
# utimensat(2). Immutable files are in flags.t.
# Not provoked: ESRCH (documented, but Linux gives EACCES for it).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

path_errors utimensat AT_FDCWD {} 1.0 1.0 0
descriptor_errors utimensat {} x 1.0 1.0 0

# set_times RESULT PATH ATIME MTIME sets the times, and follows no symlink.
set_times() { expect "$1" utimensat AT_FDCWD "$2" "$3" "$4" AT_SYMLINK_NOFOLLOW; }

for type in dir "${leaf_types[@]}"; do
  make_node "$type" x
  stamp . x
  set_times 0 x 100.1 200.999999999
  is x atime,mtime 100.1,200.999999999
  moved x amc
  moved . none
  set_times 0 x 300.3 UTIME_OMIT
  is x atime,mtime 300.3,200.999999999
  set_times 0 x UTIME_OMIT 400.4
  is x atime,mtime 300.3,400.4
  stamp x
  set_times 0 x UTIME_OMIT UTIME_OMIT
  moved x none
  set_times 0 x UTIME_NOW UTIME_OMIT
  moved x ac
  stamp x
  set_times 0 x UTIME_OMIT UTIME_NOW
  moved x mc
  for now in NULL UTIME_NOW; do
    set_times 0 x 1.0 1.0
    set_times 0 x "$now" "$now"
    recent x atime mtime
  done
  rm -rf x
done

# The epoch, before it, and past 2038 and 2106.
put f content
for time in 0.0 -1.5 -2147483648.0 2147483648.1 4294967296.2; do
  set_times 0 f "$time" "$time"
  is f atime,mtime "$time,$time"
done

ok symlink f s : symlink nowhere dangling : symlink loop loop
expect 7.0 utimensat AT_FDCWD s 7.0 7.0 0 : stat f mtime
recent s mtime
expect 8.0 open f O_RDONLY : utimensat %0 NULL 8.0 8.0 0 : stat f mtime
# As cp -p does: closing must not undo the times.
ok open f O_WRONLY : write %0 new : utimensat %0 NULL 9.0 9.0 0 : close %0
is f atime,mtime 9.0,9.0

# A read moves an old access time, unless the mount is noatime.
stamp f
holds f newtent
if [[ $(call mountflag . ST_NOATIME) == true ]]; then moved f none; else moved f a; fi

set_times EINVAL f 1.1000000000 1.0
set_times EINVAL f 1.0 1.-1
set_times ENOENT missing 1.0 1.0
expect EINVAL utimensat AT_FDCWD f 1.0 1.0 1
expect EINVAL open f O_RDONLY : utimensat %0 NULL 1.0 1.0 AT_SYMLINK_NOFOLLOW
expect EBADF utimensat 99 NULL 1.0 1.0 0
expect ENOENT utimensat AT_FDCWD dangling 1.0 1.0 0
expect ELOOP utimensat AT_FDCWD loop 1.0 1.0 0
ok chmod f 0
set_times 0 f 1.0 1.0
set_times 0 f NULL NULL

# Whoever may write may set both times to now. Anything else is the owner's.
if several_users; then
  ok chmod f 0644
  stamp f
  as bob set_times EACCES f NULL NULL
  as bob set_times EACCES f UTIME_NOW UTIME_NOW
  as bob set_times 0 f UTIME_OMIT UTIME_OMIT
  moved f none
  ok chmod f 0666
  as bob set_times EPERM f 1.0 1.0
  as bob set_times EPERM f UTIME_NOW UTIME_OMIT
  for now in NULL UTIME_NOW; do
    stamp f
    as bob set_times 0 f "$now" "$now"
    moved f amc
  done
  as root set_times 0 f 1.0 1.0
  as root expect EROFS bind f f MS_RDONLY : utimensat AT_FDCWD f 1.0 1.0 0
fi

finish
