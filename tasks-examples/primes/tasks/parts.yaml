# The fan-out: four tasks that run at once, each in its own slot.
tasks:
  - id: part-1
    title: Count the primes from 0 to 25 million
    prompt: Write the count to results/part-1.txt, and add a line about it to results/notes.txt.
    depends_on: [seed]
    verify: cmp results/part-1.txt tests/expected/part-1.txt
  - id: part-2
    title: Count the primes from 25 to 50 million
    prompt: Write the count to results/part-2.txt, and add a line about it to results/notes.txt.
    depends_on: [seed]
    verify: cmp results/part-2.txt tests/expected/part-2.txt
  - id: part-3
    title: Count the primes from 50 to 75 million
    prompt: Write the count to results/part-3.txt.
    depends_on: [seed]
    verify: cmp results/part-3.txt tests/expected/part-3.txt
  - id: part-4
    title: Count the primes from 75 to 100 million
    prompt: Write the count to results/part-4.txt.
    depends_on: [seed]
    verify: cmp results/part-4.txt tests/expected/part-4.txt
