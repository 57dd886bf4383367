tasks:
  - title: Tables
    completed: true
  - title: Fines
    parallel_group: 2
  - title: Lend
    parallel_group: 1
  - title: Search
    parallel_group: 1
