# Copy this to .github/workflows/claimhook.yml, and put the repository that you got claimhook from after `uses`.
name: claimhook
on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Set up the project's toolchain here, and any agent that the policy names. Run none of the request's code.
      - uses: OWNER/claimhook@main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
