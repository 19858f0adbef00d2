#!/usr/bin/env bash
# The library of the TAP scripts. A script that sources it works in a new
# directory below $FSTEST_DIR, which is removed at the end. See README.md.
# shellcheck disable=SC2034 # The scripts use the variables.
set -u
export LC_ALL=C
PATH=$PATH:$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)/bin

bail_out() {
  echo "Bail out! $1"
  exit 1
}

hash fscall 2>/dev/null || bail_out "fscall is missing: go build -o bin/ ./tests/fstest/fscall"
[[ -d ${FSTEST_DIR-} ]] || bail_out "set FSTEST_DIR to the directory to test"

# Calls are made by alice, who has no privileges, unless `as` says otherwise.
# Root makes up the users and groups. Anyone else is alice, and is alone.
several_users() { ((EUID == 0)); }
if several_users; then
  alice=61001 bob=61002 carol=61003 alices=62001 bobs=62002 carols=62003 team=62010
  identity=(-u "$alice" -g "$alices")
else
  alice=$EUID alices=$(id -g) identity=()
fi
who=alice mask=0 launcher=() count=0 failures=0

# as USER COMMAND... makes calls as root, alice, bob or carol. USER+team has
# team as a supplementary group, and USER@team as the primary one.
as() {
  local who=$1 name=${1%[+@]team} identity=()
  if [[ $name != root ]]; then
    local groups=${name}s
    groups=${!groups}
    [[ $who != *+team ]] || groups+=,$team
    [[ $who != *@team ]] || groups=$team
    identity=(-u "${!name}" -g "$groups")
  fi
  "${@:2}"
}

# masked UMASK COMMAND... makes calls with that umask instead of 0.
masked() {
  local mask=$1
  "${@:2}"
}

call() { "${launcher[@]}" fscall "${identity[@]}" -m "$mask" "$@"; }

# same WANT GOT DESCRIPTION is the one assertion. A failure names its lines.
same() {
  local description="$who: ${3:0:160}" lines=${BASH_LINENO[*]}
  description=${description//[^[:print:]]/?}
  count=$((count + 1))
  if [[ $1 == "$2" ]]; then
    echo "ok $count - $description"
  else
    failures=$((failures + 1))
    echo "not ok $count - $description"
    printf '# %s, lines %s: want %.200q, got %.200q\n' "${0##*/}" "${lines% 0}" "$1" "$2"
  fi
}

# expect RESULT CALL... asserts what fscall prints; `ok` expects success.
expect() { same "$1" "$(call "${@:2}")" "${*:2}"; }
ok() { expect 0 "$@"; }

# is PATH FIELDS VALUES asserts fields of lstat.
is() { expect "$3" stat "$1" "$2"; }
absent() { is "$1" type ENOENT; }

# holds PATH TEXT asserts the content, with a dot for each zero byte.
holds() { expect "$2" open "$1" O_RDONLY : read %0 0 4096; }

# put PATH [TEXT [MODE]] creates a file.
put() { ok open "$1" O_WRONLY,O_CREAT,O_EXCL "${3-0644}" : write %0 "${2-}"; }

# between LOW HIGH PATH FIELD asserts the range of a number from lstat.
between() {
  local got
  got=$(call stat "$3" "$4")
  got=${got%.*}
  [[ $got != [0-9]* ]] || ((got < $1 || got > $2)) || got="$1 to $2"
  same "$1 to $2" "$got" "stat $3 $4"
}

# recent PATH FIELD... asserts that these times are of the last minute.
recent() {
  local field
  for field in "${@:2}"; do between $((EPOCHSECONDS - 60)) $((EPOCHSECONDS + 1)) "$1" "$field"; done
}

# Every type of file but the directory that a user without privileges can make.
leaf_types=(file symlink fifo socket)

# make_node TYPE PATH makes one with mode 0755, if its type has a mode.
make_node() {
  case $1 in
  file) put "$2" '' 0755 ;;
  dir) ok mkdir "$2" 0755 ;;
  symlink) ok symlink nowhere "$2" ;;
  fifo) ok mkfifo "$2" 0755 ;;
  socket) ok mknod "$2" S_IFSOCK,0755 ;;
  esac
}

# stamp PATH... notes the times, and waits for the kernel's clock to tick.
declare -A stamps
stamp() {
  local path
  for path; do stamps[$path]=$(call stat "$path" atime,mtime,ctime); done
  sleep 0.011
}

# moved PATH LETTERS [OLD] asserts which of the times (a, m and c, or "none")
# differ from those that `stamp` noted for PATH, or for its OLD name.
moved() {
  local now letters=(a m c) got='' i before after
  now=$(call stat "$1" atime,mtime,ctime)
  IFS=, read -ra before <<<"${stamps[${3-$1}]}"
  IFS=, read -ra after <<<"$now"
  for i in 0 1 2; do
    [[ ${before[i]-} == "${after[i]-}" ]] || got+=${letters[i]}
  done
  [[ $now == *,*,* ]] || got=$now
  same "$2" "${got:-none}" "times of $1 that moved"
}

# repeat COUNT prints so many letters.
repeat() { head -c "$1" /dev/zero | tr '\0' x; }
longest_name=$(repeat 255)

# at PATH COMMAND... runs a command with PATH in place of each {}.
at() {
  local command=("${@:2}")
  "${command[@]//'{}'/$1}"
}

# path_errors CALL... asserts the errors of resolving the path given as {}.
path_errors() {
  ok mkdir errors 0755 : open errors/file O_CREAT 0644 : symlink loop errors/loop : symlink nowhere errors/dangling
  at errors/missing/x expect ENOENT "$@"
  at errors/dangling/x expect ENOENT "$@"
  at '' expect ENOENT "$@"
  at errors/file/x expect ENOTDIR "$@"
  at errors/loop/x expect ELOOP "$@"
  at "errors/${longest_name}x" expect ENAMETOOLONG "$@"
  at "errors$(repeat 4090 | tr x /)x" expect ENAMETOOLONG "$@"
  at FAULT expect EFAULT "$@"
  # Once with a name that the kernel has cached, and once with one it has not.
  ok stat errors/file size : chmod errors 0677
  at errors/file expect EACCES "$@"
  at errors/unseen expect EACCES "$@"
  ok chmod errors 0755 : unlink errors/file : unlink errors/loop : unlink errors/dangling : rmdir errors
}

# descriptor_errors CALL... asserts the errors of the directory descriptor {}.
descriptor_errors() {
  at 99 expect EBADF "$@"
  at %0 expect ENOTDIR open not-a-directory O_CREAT 0644 : "$@"
  ok unlink not-a-directory
}

# creation CALL... asserts what is common to all calls that make the name {}.
creation() {
  local type name
  path_errors "$@"
  ok mkdir parent 0755
  for name in "$longest_name" $'new\nline' $'\xff\xfe' $'\e[2J' ' ' ... -; do
    ok mkdir parent/names 0755
    at "parent/names/$name" ok "$@"
    same "$name" "$(call list parent/names | tr -d /)" "list parent/names"
    rm -r parent/names
  done
  stamp parent
  at parent/new ok "$@"
  moved parent mc
  for type in dir "${leaf_types[@]}"; do make_node "$type" "parent/$type"; done
  stamp parent
  for type in dir "${leaf_types[@]}"; do
    at "parent/$type" expect EEXIST "$@"
    is "parent/$type" type "$type"
  done
  moved parent none
  absent parent/nowhere
  ok chmod parent 0577
  at parent/denied expect EACCES "$@"
  at parent/new expect EEXIST "$@"
  absent parent/denied
  ok chmod parent 0300
  at parent/unlisted ok "$@"
  ok chmod parent 0755 : mkdir parent/gone 0755
  at "/proc/self/fd/100/x" expect ENOENT open parent/gone O_RDONLY : fcntl %0 F_DUPFD 100 : rmdir parent/gone : "$@"
  if several_users; then
    at parent/x as root expect EROFS bind parent parent MS_RDONLY : "$@"
  fi
  rm -r parent
}

# ownership CALL... asserts who may make the new file {}, and who then owns it.
ownership() {
  at own ok "$@"
  is own uid,gid "$alice,$alices"
  recent own atime mtime ctime
  rm -r own
  several_users || return 0
  ok mkdir shared 0755
  at shared/x as bob expect EACCES "$@"
  at shared/root as root ok "$@"
  is shared/root uid,gid 0,0
  as root ok chown shared -1 "$team" : chmod shared 0775
  at shared/x as bob expect EACCES "$@"
  at shared/supplementary as bob+team ok "$@"
  is shared/supplementary uid,gid "$bob,$bobs"
  at shared/primary as bob@team ok "$@"
  is shared/primary uid,gid "$bob,$team"
  # The group's bits decide for a member, even where others may do more.
  as root ok chmod shared 0757
  at shared/x as bob+team expect EACCES "$@"
  as root ok chmod shared 02777
  at shared/inherited as carol ok "$@"
  is shared/inherited uid,gid "$carol,$team"
  as root ok chmod shared 01777
  at shared/sticky as carol ok "$@"
  is shared/sticky uid,gid "$carol,$carols"
  rm -r shared
}

# umasks CALL... asserts how the umask cuts down the mode of {}, given last.
umasks() {
  local row fields
  for row in '0 0777 0777' '0 0000 0000' '022 0666 0644' '077 0751 0700' '0505 0777 0272' '0777 0777 0000' '027 01777 1750'; do
    read -ra fields <<<"$row"
    at masked masked "${fields[0]}" ok "$@" "${fields[1]}"
    is masked mode "${fields[2]}"
    rmdir masked 2>/dev/null || rm -f masked
  done
}

# sticky TYPE CALL... asserts who may remove {}, a TYPE, from a sticky directory.
sticky() {
  local user
  several_users || return 0
  ok mkdir sticky 01777
  for user in alice bob root; do
    as bob make_node "$1" sticky/x
    at sticky/x as carol expect EPERM "${@:2}"
    find sticky -mindepth 1 ! -name x -delete
    at sticky/x as "$user" ok "${@:2}"
    rm -rf sticky/*
  done
  ok chmod sticky 0777
  as bob make_node "$1" sticky/x
  at sticky/x as carol ok "${@:2}"
  rm -r sticky
}

# set_id_bits CALL... asserts that changing the content of {} clears the bits.
set_id_bits() {
  local row
  for row in 04777:0777 02777:0777 06777:0777 06766:2766; do
    put set-id content
    ok chmod set-id "${row%:*}"
    at set-id ok "$@"
    is set-id mode "${row#*:}"
    if several_users; then
      ok chmod set-id "${row%:*}"
      at set-id as root ok "$@"
      is set-id mode "$(printf %04o "${row%:*}")"
      # An outsider to the group clears set-group-ID even with no execute bit.
      at set-id as bob ok "$@"
      is set-id mode "0${row: -3}"
    fi
    ok unlink set-id
  done
}

# finish ends a script. Without it there is no plan, and prove reports that.
finish() {
  echo "1..$count"
  exit $((failures > 0))
}

clean_up() {
  cd / && chmod -R u+rwX "$top" && rm -rf "$top"
}

top=$(mktemp -d "$(realpath "$FSTEST_DIR")/fstest.XXXXXX") || bail_out "cannot write in $FSTEST_DIR"
trap 'clean_up || exit 1' EXIT
{ chown "$alice:$alices" "$top" && chmod 00755 "$top" && cd "$top"; } || bail_out "cannot prepare $top"
