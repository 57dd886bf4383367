#!/bin/sh
# demo.sh [claude|codex]: copy an example into a scratch repository and dispatch it.
set -eu

case ${1:-} in
"") example=primes ;;
claude | codex) example=wordstats ;;
*) echo "ENGINE must be claude or codex, not '$1'." >&2 && exit 2 ;;
esac

repo=$(mktemp -d "${TMPDIR:-/tmp}/tri-demo.XXXXXX")
cp -R "$(dirname "$0")/$example/." "$repo"
cd "$repo"
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
git init -q -b main
git add .
git -c user.name=demo -c user.email=demo@example.com -c commit.gpgsign=false commit -qm "Plan the work"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

status=0
show tri dispatch ./tasks --parallel --no-open ${1:+--engine "$1"} || status=$?
[ "$status" -ne 2 ] || exit 2 # refused, with its reason: nothing ran
show cat tasks/.dispatch-logs/latest/signal
show cat tasks/.dispatch-logs/latest/digest.txt
show git --no-pager log --oneline
printf '\nThe repository is in %s\n' "$repo"
exit "$status"
