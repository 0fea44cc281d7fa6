#!/bin/sh
# Stands for the examiner in the guide, and needs no model. It knows only the shop: it tries the item's function on a price
# that the author's test does not have. A real one reads the item and the diff, and works out what to try.
# shellcheck disable=SC2016 # The text in single quotes is code for the shop.
set -eu
case $(cat "$CLAIMHOOK_PROMPT") in
  *"T1 Add 20% tax"*) name=tax check='= 600' quote="20% tax to any price" reason="500 with tax is not 600." ;;
  *"T2 Take a discount"*) name=discount check='-lt 500' quote="a discount off a price" reason="500 gets no discount." ;;
  *) name=shipping check='-gt 500' quote="Charge for shipping" reason="500 ships for nothing." ;;
esac
test=tests/${name}_of_500.sh
printf '. ./shop.sh\n[ "$(with_%s 500)" %s ]\n' "$name" "$check" >"$test"

if /claimhook/examiner/run "sh $test"; then
  echo '{"verdict": "pass"}'
else
  printf '{"verdict": "objection", "quote": "%s", "reason": "%s", "files": ["%s"]}\n' "$quote" "$reason" "$test"
fi >"$CLAIMHOOK_ANSWER"
