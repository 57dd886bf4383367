# The fan-out: four tasks that run at once, each in its own worktree.
tasks:
  - id: part-1
    title: Count the primes from 0 to 25 million
    depends_on: [seed]
    run: python3 sieve.py part 1
    files: [results/part-1.txt]
  - id: part-2
    title: Count the primes from 25 to 50 million
    depends_on: [seed]
    run: python3 sieve.py part 2
    files: [results/part-2.txt]
  - id: part-3
    title: Count the primes from 50 to 75 million
    depends_on: [seed]
    run: python3 sieve.py part 3
    files: [results/part-3.txt]
  - id: part-4
    title: Count the primes from 75 to 100 million
    depends_on: [seed]
    run: python3 sieve.py part 4
    files: [results/part-4.txt]
