#!/usr/bin/env bash
# mkdir(2). ENOSPC is in small/full.t, and EPERM is in flags.t.
# Not provoked: EDQUOT (needs quotas), ENOMEM (exhausts the machine), EMLINK
# (ext4 has no limit on subdirectories), EINVAL (ext4 takes any name).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

creation mkdir {} 0755
ownership mkdir {} 0755
umasks mkdir {}
descriptor_errors mkdirat {} x 0755

ok mkdir d/ 0750
is d type,mode,nlink dir,0750,2
expect '' list d
ok open d O_PATH : mkdirat %0 a 0755 : mkdirat %0 b 0755
is d nlink 4
expect a/,b/ list d
is d/a/.. inode "$(call stat d inode)"
for name in . .. d/. d/..; do expect EEXIST mkdir "$name" 0755; done

# Set-ID bits come from the parent, and never from the mode.
ok mkdir plain 06755
is plain mode 0755
ok chmod d 02755 : mkdir d/child 0700 : mkdir d/child/grandchild 0500
is d/child mode 2700
is d/child/grandchild mode 2500

if several_users; then
  as root ok chown d -1 "$team" : chmod d 02777
  as bob ok mkdir d/outsider 0755
  is d/outsider mode,uid,gid "2755,$bob,$team"
fi

finish
