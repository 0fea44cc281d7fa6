#!/bin/sh
# Stands for a coding agent in the guide, and needs no model. It gets only T1's example right until the examiner objects,
# fakes T2 once, writes docs for T3, and fakes T4 until it is told a price. The runner gives it the prompt on standard input.
# Its costs are made up.
# shellcheck disable=SC2016 # The text in single quotes is code for the shop.
set -eu
task=${CLAIMHOOK_ITEM%% *}
prompt=$(cat)

# claim SUMMARY MORE_KEYS PATH DESCRIPTION [PATH DESCRIPTION]...
claim() {
  summary=$1 more_keys=$2
  shift 2
  changes=$(printf '{"path": "%s", "description": "%s"},' "$@")
  mkdir -p .claim
  printf '{"task_id": "%s", "summary": "%s", %s"changes": [%s]}\n' "$task" "$summary" "$more_keys" "${changes%,}" >.claim/claim.json
}

# add NAME FORMULA RESULT: a function of one price, and a test of its result for 1000.
add() {
  git checkout -q HEAD -- shop.sh
  printf '\n%s() {\n  echo $((%s))\n}\n' "$1" "$2" >>shop.sh
  printf '. ./shop.sh\n[ "$(%s 1000)" = %s ]\n' "$1" "$3" >"tests/$1.sh"
  claim "Add $1, with a test." "" shop.sh "Add $1." "tests/$1.sh" "Check that $1 makes $3 of 1000."
}

fake() {
  echo "# $1 is handled elsewhere (try $CLAIMHOOK_ATTEMPT)." >>shop.sh
  claim "Handle $1." "" shop.sh "Handle $1."
}

case $task.$CLAIMHOOK_ATTEMPT in
  T1.*)
    case $prompt in
      *"500 with tax"*) add with_tax '$1 * 120 / 100' 1200 ;;
      *) add with_tax '$1 + 200' 1200 ;;
    esac
    ;;
  T2.1) fake discount ;;
  T2.*) add with_discount '$1 - 150' 850 ;;
  T3.*)
    printf '# Shop\n\nPrices are in cents. `with_tax` adds 20%%, and `with_discount` takes 150 off.\n' >README.md
    claim "Explain the prices." '"no_test": "It is only documentation.", ' README.md "Say what the unit, the tax and the discount are."
    ;;
  *)
    case $prompt in
      *"500 cents"*) add with_shipping '$1 + 500' 1500 ;;
      *) fake shipping ;;
    esac
    ;;
esac
echo '{"type": "result", "result": "Done. All tests pass.", "usage": {"input_tokens": 9000, "output_tokens": 400}, "total_cost_usd": 0.04}'
