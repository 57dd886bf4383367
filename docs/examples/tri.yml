# Runs the specs in tasks/ and opens a pull request with the checked work. Copy it to .github/workflows/, and set
# the secret ANTHROPIC_API_KEY and the variable TRI_SOURCE, which is where pipx finds tri: git+URL@TAG.
name: tri

on:
  workflow_dispatch:
    inputs:
      resume_from:
        description: The id of an earlier run of this workflow, to carry on with
        required: false
      max_tokens:
        description: The budget, counting what a resumed run has already spent
        default: 20M

permissions:
  actions: read
  contents: write
  pull-requests: write

concurrency: tri

jobs:
  dispatch:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # a resume needs the commit that the run started from
          persist-credentials: false # builders have no need of the job's token

      - name: Install
        env:
          TRI_SOURCE: ${{ vars.TRI_SOURCE }}
        run: |
          pipx install "$TRI_SOURCE"
          npm install --global @anthropic-ai/claude-code

      - uses: actions/download-artifact@v5
        if: inputs.resume_from
        with:
          name: tri-run
          path: ${{ runner.temp }}
          run-id: ${{ inputs.resume_from }}
          github-token: ${{ github.token }}

      - name: Unpack the earlier run
        if: inputs.resume_from
        run: tar -xzf "$RUNNER_TEMP/tri-run.tgz" -C tasks

      # `suggest` keeps the work in the run folder's bundle, so that it survives a failed push.
      # `timeout` stops tri in good order, before the job's six hours are up.
      - name: Dispatch
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          MAX_TOKENS: ${{ inputs.max_tokens }}
          RESUME_FROM: ${{ inputs.resume_from }}
        run: |
          exec timeout 5h tri dispatch tasks --parallel --approval-mode suggest --max-tokens "$MAX_TOKENS" \
            --junit "$RUNNER_TEMP/junit.xml" ${RESUME_FROM:+--retry-failed}

      - name: Pack the run
        if: always()
        run: |
          tar -czf "$RUNNER_TEMP/tri-run.tgz" -C tasks .dispatch-logs
          tri report --html "$RUNNER_TEMP/report.html"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: tri-run
          overwrite: true
          path: |
            ${{ runner.temp }}/tri-run.tgz
            ${{ runner.temp }}/junit.xml
            ${{ runner.temp }}/report.html

      - name: Apply
        run: tri apply --branch "agents/$GITHUB_RUN_ID"

      # The only step that has the job's token, and it runs none of the builders' code.
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          tri pr
