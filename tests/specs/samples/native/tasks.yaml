tasks:
  - id: schema
    title: Café tables
    prompt: Add the loans table.
    verify: [make migrate, make test]
    timeout: 20m
  - id: api
    depends_on: [schema]
    engine: claude
    files: [src/api/**]
    retries: 1
    prompt: |
      Serve the loans.
      Page the results.
  - id: docs
    depends_on: [api]
    run: make docs
