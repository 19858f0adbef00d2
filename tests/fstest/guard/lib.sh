#!/usr/bin/env bash
# The library of the scripts that start guardfs themselves. $FSTEST_DIR is a
# bare directory here. Calls act on the real workspace unless `by` says otherwise.
# shellcheck source=tests/fstest/lib.sh
. "$(dirname "$0")/../lib.sh"
hash guardfs 2>/dev/null || bail_out "guardfs is missing: go build -o bin/ ./cmd/guardfs"

# A sandbox has one user: the one who runs the script.
identity=() who=outside flags=()
chown "$EUID" "$top"
mkdir ws outside
# Otherwise everything would be writable when $FSTEST_DIR is below /tmp.
printf '[containment]\ntemp = ["!*"]\n' >policy.toml
cd ws || exit
trap 'cd / && guardfs unmount "$top/ws" && clean_up || exit 1' EXIT

# by SESSION COMMAND... makes calls under `guardfs run`, with $flags.
by() {
  local who=$1 launcher=(guardfs run -C "$top/ws" --policy "$top/policy.toml" --session "$1" "${flags[@]}" --)
  "${@:2}" 2>"$top/stderr"
}

# sees PATH TEXT reads a file with a viewer, which observes it for the session.
sees() { same "$2" "$("${launcher[@]}" cat "$1")" "cat $1"; }

# told CODE asserts that guardfs gave the latest `by` one line, with this code.
told() { same "$1" "$(sed -n 's/^guardfs: .*\(FS_[A-Z_]*\).*/\1/p' "$top/stderr")" "the line on stderr"; }
