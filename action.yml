name: claimhook
description: Holds a pull request against its text, runs its tests in a sandbox, and has a second agent examine it.
inputs:
  approval-label:
    description: Adding this label waives what needs a maintainer's approval, until the request changes.
    default: claimhook-approved
  binary:
    description: The path of a claimhook binary. With none, it is built from this action's own source.
    default: ""
  token:
    description: Fetches the history that a shallow checkout lacks.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Fetch the history
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
      run: |
        [ "$(git rev-parse --is-shallow-repository)" = true ] || exit 0
        # The empty value drops a header that the checkout may have kept, since a host refuses two.
        header=http.$GITHUB_SERVER_URL/.extraheader
        login=$(printf 'x-access-token:%s' "$TOKEN" | base64 -w 0)
        git -c "$header=" -c "$header=AUTHORIZATION: basic $login" fetch --quiet --unshallow --tags origin "$(git rev-parse HEAD)"

    - name: Set up the sandbox
      shell: bash
      run: |
        if ! command -v bwrap >/dev/null; then
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
        fi
        # On Ubuntu 24.04, AppArmor keeps bubblewrap from making its namespaces.
        if ! bwrap --unshare-all --ro-bind / / true; then
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        fi

    - name: Build claimhook
      if: inputs.binary == ''
      shell: bash
      # Not in the checkout, whose settings for cargo and rustup are the request's.
      run: |
        cd "$GITHUB_ACTION_PATH"
        cargo build --quiet --locked --bin claimhook --target-dir "$RUNNER_TEMP/claimhook"

    - name: Check the request
      shell: bash
      env:
        BINARY: ${{ inputs.binary }}
        LABEL: ${{ inputs.approval-label }}
      run: |
        event() { jq -er --arg name "$LABEL" "$1" "$GITHUB_EVENT_PATH"; }
        if ! tip=$(event .pull_request.head.sha); then
          echo "::error::This action runs on the event pull_request."
          exit 2
        fi
        # The event's own base can be older than the one that the host has merged with.
        base=$(event .pull_request.base.sha)
        if [ "$(git rev-parse --quiet --verify HEAD^2)" = "$tip" ]; then
          base=$(git rev-parse HEAD^1)
        elif ! git cat-file -e "$base"; then
          echo "::error::Check out the request's merge, as actions/checkout does with no ref, or set fetch-depth: 0."
          exit 2
        fi
        event '.pull_request | .title + "\n\n" + (.body // "")' >"$RUNNER_TEMP/request.md"
        flags=()
        if event '.action == "labeled" and .label.name == $name' >/dev/null; then
          flags+=(--approved)
        fi
        if event '.pull_request | .head.repo.id != .base.repo.id or .user.login == "dependabot[bot]"' >/dev/null; then
          flags+=(--no-models)
        fi
        "${BINARY:-$RUNNER_TEMP/claimhook/debug/claimhook}" check --pull-request "$base..$tip" \
          --description "$RUNNER_TEMP/request.md" --format github --summary "$GITHUB_STEP_SUMMARY" "${flags[@]}"
