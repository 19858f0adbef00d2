# shellcheck shell=bash
# The steps of rebase_test.go. The reference is the repository $REFERENCE/real, with a worktree beside it for each draft.
set -euo pipefail
shopt -s inherit_errexit

dirs=(. d d/sub e 'new dir')

# pick sets a variable to one of the other words. A subshell would lose the seed.
pick() {
  local words=("${@:2}")
  printf -v "$1" %s "${words[RANDOM % ${#words[@]}]}"
}

# fill makes a file that has no line of any other.
fill() {
  mkdir -p "${1%/*}"
  seq -f "line %g of $2" 40 >"$1"
}

begin() {
  git init -q --template= .
  for i in {0..19}; do fill "${dirs[i % 4]}/f$i" "f$i"; done
  fill ./early early
  chmod +x ./*/f1?
  git add -A
  git commit -qm first --date='@1000000000 +0000'
}

# early leaves work uncommitted. Nobody changes it further, because git would take that for a conflict of two copies.
early() {
  RANDOM=$1
  echo staged >>early
  fill ./early-new early-new
  ((RANDOM % 2)) || git add early
  ((RANDOM % 2)) || git add early-new
  sed -i '1i loose' early
}

edit() {
  pick how "s/.*/$token/" "a $token" "s/\$/ $token/"
  sed -i "$2$how" "$1"
}

commit() {
  git diff --cached --quiet || git -c user.name="$who" -c user.email="$who@example.invalid" commit -q -m "$token" -m $'A body,\nof two lines.' --date="@$((1000000000 + RANDOM)) +0530"
}

# work WHO SEED makes a few changes, the same ones in any two trees that are alike.
work() {
  local who=$1 files file dir action how
  RANDOM=$2
  for ((step = 2 + RANDOM % 7; step > 0; step--)); do
    token=$who-$2-$step
    mapfile -t files < <(find . -name .git -prune -o -type f ! -name 'early*' -print | sort)
    pick file "${files[@]}"
    pick dir "${dirs[@]}"
    pick action far far far busy busy near early new new twin remove move move-and-edit mode
    case $action in
    far) edit "$file" $((1 + RANDOM % 40)) ;;
    busy) edit "${files[-1]}" $((1 + RANDOM % 40)) ;;
    near) edit "${files[-1]}" $((5 + RANDOM % 4)) ;;
    early) edit early $((5 + RANDOM % 30)) ;;
    new) fill "$dir/a-$token" "$token" ;;
    twin) [[ -e d/twin ]] || fill d/twin "$token" ;;
    remove) rm "$file" ;;
    move*)
      mkdir -p "$dir"
      mv "$file" "$dir/b-$token"
      [[ $action == move ]] || edit "$dir/b-$token" $((1 + RANDOM % 40))
      ;;
    mode) if [[ $file == ./*/f1? ]]; then chmod -x "$file"; else chmod +x "$file"; fi ;;
    esac
    echo "$who: $action $file"
    case $((RANDOM % 8)) in
    0 | 1) git add -A && commit ;;
    2) git add -u && commit ;;
    3) commit ;;
    4) git add -A ;;
    5) git add -u ;;
    esac
  done
}

# show prints the commits, the index and the files.
show() {
  git log --date=raw --format='%T %an %ae %ad%n%B'
  git ls-files --stage
  find . -name .git -prune -o -type f -printf '%p %m\n' | sort
  find . -name .git -prune -o -type f -exec cksum {} + | sort -k3
}

# layers prints a work tree's HEAD, and two commits on that: of its index, and of its files.
layers() (
  cd "$REFERENCE/$1"
  git rev-parse HEAD
  cp -p "$(git rev-parse --git-path index)" "$REFERENCE/index"
  export GIT_INDEX_FILE=$REFERENCE/index
  git commit-tree -m staged -p HEAD "$(git write-tree)"
  git add -A
  git commit-tree -m loose -p HEAD "$(git write-tree)"
)

# become gives a work tree the three layers.
become() (
  cd "$REFERENCE/$1"
  git add -A
  git reset -q --hard "$4"
  git reset -q --soft "$2"
  git read-tree "$3"
)

# copy FROM TO makes one work tree like another.
copy() {
  local from
  mapfile -t from < <(layers "$1")
  become "$2" "${from[@]}"
}

# replay ONTO FROM TO prints where git rebase ends. It exits with 3 on a conflict.
replay() {
  git "${@:4}" rebase -q --onto "$1" "$2" "$3" >&2 || { git rebase --abort && exit 3; }
  git rev-parse HEAD
}

# rebase NAME puts a worktree's commits on main, and then the uncommitted work of both, as git stash would carry it.
rebase() {
  local ours theirs head staged loose
  mapfile -t ours < <(layers real)
  mapfile -t theirs < <(layers "$1")
  cd "$REFERENCE/spare"
  head=$(replay "${ours[0]}" "${ours[0]}" "${theirs[0]}")
  staged=$(replay "$head" "${theirs[0]}" "${theirs[1]}")
  staged=$(replay "$staged" "${ours[0]}" "${ours[1]}")
  # No untracked file follows its directory.
  loose=$(replay "$head" "${theirs[0]}" "${theirs[2]}" -c merge.directoryRenames=false)
  loose=$(replay "$loose" "${ours[0]}" "${ours[2]}" -c merge.directoryRenames=false)
  become "$1" "$head" "$staged" "$loose"
}
