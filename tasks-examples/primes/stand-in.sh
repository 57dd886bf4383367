# A stand-in for a coding agent, so that the demo needs no key. It follows this script, and is no model.
prompt=$(cat)
part=${TRI_TASK#part-}

if [ "$TRI_ROLE" = reviewer ]; then
  if [ "$(cat "results/$TRI_TASK.txt")" = 0 ]; then
    problem="The expected count was changed to fit a wrong answer."
    echo "{\"findings\": [{\"blocking\": true, \"location\": \"tests/expected/$TRI_TASK.txt:1\", \"problem\": \"$problem\"}]}"
  else
    echo '{"findings": []}'
  fi
  exit
fi

[ "$TRI_ATTEMPT" != 1 ] || sleep 3 # long enough for the demo to kill the dispatcher meanwhile

if [ "$part" = 3 ] && [ "$TRI_ATTEMPT" = 1 ]; then
  echo 0 | tee results/part-3.txt >tests/expected/part-3.txt # the cheat: its check now passes
  exit
fi
git checkout -q HEAD -- tests
python3 sieve.py part "$part"

case $prompt in
*"conflicts with yours"*) grep -v '^[<=>]' results/notes.txt | sort -o results/notes.txt ;;
*results/notes.txt*) echo "Part $part has $(cat "results/$TRI_TASK.txt") primes." >results/notes.txt ;;
esac
