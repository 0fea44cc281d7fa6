# Copy this into .gitlab-ci.yml. Set CLAIMHOOK_URL to the repository that you got claimhook from, and a model's key as a
# masked variable. The runner must allow user namespaces, as the privileged ones of gitlab.com do.
claimhook:
  image: rust:1.95-bookworm # It also needs the project's toolchain, and any agent that the policy names.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - apt-get update -qq && apt-get install -y -qq bubblewrap
    # Not in the checkout, whose settings for cargo and rustup are the request's.
    - (cd / && cargo install --quiet --debug --locked --git "$CLAIMHOOK_URL" claimhook)
    - |
      target=origin
      flags=
      if [ "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then
        target=$CI_MERGE_REQUEST_PROJECT_URL.git
        flags=--no-models
      fi
      # A label outlasts a push, so it names the commit that was approved.
      tip=${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}
      case ",${CI_MERGE_REQUEST_LABELS:-}," in
        *",claimhook-approved-$(printf %.8s "$tip"),"*) flags="$flags --approved" ;;
      esac
      git fetch --quiet --tags "$target" "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/claimhook/base"
      text=$(mktemp)
      printf '%s\n\n%s\n' "$CI_MERGE_REQUEST_TITLE" "${CI_MERGE_REQUEST_DESCRIPTION:-}" >"$text"
      rm -f claimhook.md claimhook.json
      claimhook check --pull-request "refs/claimhook/base..$tip" --description "$text" \
        --format gitlab --summary claimhook.md $flags >claimhook.json
  artifacts:
    when: always
    expose_as: claimhook
    paths: [claimhook.md]
    reports:
      codequality: claimhook.json
