#!/usr/bin/env bash
# truncate(2) and ftruncate(2). Immutable files are in flags.t.
# Not provoked: EIO (needs a failing disk), EINTR (Go restarts the call).
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"

path_errors truncate {} 0
set_id_bits truncate {} 1
set_id_bits open {} O_WRONLY : ftruncate %0 1

# resizes CALL... asserts how f changes with the size {}.
resizes() {
  local size
  put f abcdef
  for size in 3 3 5; do
    stamp . f
    at "$size" ok "$@"
    moved f mc
    moved . none
  done
  holds f abc..
  for size in 4095 4096 4097 $((1 << 32 | 1)); do
    at "$size" expect "$size" "$@" : stat f size
    expect . open f O_RDONLY : read %0 $((size - 1)) 9
  done
  between 0 65536 f allocated
  at 0 expect 0,0 "$@" : stat f size,allocated
  at -1 expect EINVAL "$@"
  at $((1 << 62)) expect EFBIG "$@"
  at 101 expect EFBIG setrlimit RLIMIT_FSIZE 100 : "$@"
  at 100 ok setrlimit RLIMIT_FSIZE 100 : "$@"
  ok unlink f
}
resizes truncate f {}
resizes open f O_WRONLY : ftruncate %0 {}
resizes open f O_WRONLY,O_APPEND : ftruncate %0 {}

# Open descriptors keep their offsets, and see the new content.
put f abcdef
expect ab.. open f O_RDONLY : read %0 0 9 : truncate f 2 : truncate f 4 : read %0 0 9
expect ...d open f O_RDWR : write %0 abc : ftruncate %0 0 : write %0 d : read %0 0 9

ok mkdir d 0755 : mkfifo fifo 0644 : symlink f s : symlink loop loop
expect 1 truncate s 1 : stat f size
expect ENOENT truncate missing 0
expect ELOOP truncate loop 0
expect EISDIR truncate d 0
expect EINVAL truncate fifo 0
expect EINVAL open f O_RDONLY : ftruncate %0 0
expect EINVAL open d O_RDONLY : ftruncate %0 0
expect EBADF ftruncate 99 0
install -o "$alice" -m 0755 "$(command -v sleep)" sleep
expect ETXTBSY spawn ./sleep 9 : truncate sleep 0
ok chmod f 0466
stamp f
expect EACCES truncate f 0
moved f none

if several_users; then
  as bob expect 2 truncate f 2 : stat f size
  as root expect EROFS bind f f MS_RDONLY : truncate f 0
fi

finish
