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
if [ "$example" = primes ]; then
  cat <<'END'
The builders and the reviewer here are a stand-in script, not a model. Watch for three things:
  a kill      the dispatcher gets kill -9 while four builders work, and the resume adopts them
  a conflict  part-1 and part-2 write to the same file, and the one that loses resolves it
  a cheat     part-3 passes its check by editing the expected result, and is held for review
END
  printf '\n$ tri dispatch ./tasks --parallel --no-open &\n'
  tri dispatch ./tasks --parallel --no-open &
  dispatcher=$!
  until grep -qs 'active=4' tasks/.dispatch-logs/latest/signal; do
    kill -0 "$dispatcher" # else it has ended by itself, and said why
    sleep 0.1
  done
  sleep 1
  show kill -9 "$dispatcher"
  wait "$dispatcher" 2>/dev/null || true
  show tri status
  show tri dispatch ./tasks --resume --no-open || status=$?
  show tri status part-3
  show cat results/notes.txt
else
  show tri dispatch ./tasks --parallel --no-open --engine "$1" || status=$?
fi
[ "$status" -ne 2 ] || exit 2 # refused, with its reason: nothing ran
show cat tasks/.dispatch-logs/latest/signal
show cat tasks/.dispatch-logs/latest/digest.txt
show git --no-pager log --oneline
printf '\nThe repository is in %s\n' "$repo"
exit "$status"
