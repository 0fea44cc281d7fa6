#!/bin/sh
# Makes the small project that the guide uses: DIR/host.git stands for a host, DIR/shop is a clone of it, and
# DIR/agent.sh and DIR/examiner.sh stand for coding agents. Usage: examples/shop/setup.sh DIR
set -eu
here=$(cd "$(dirname "$0")" && pwd)
dir=${1:?give a directory to make}
if [ -e "$dir/shop" ]; then
  echo "$dir/shop exists already. Remove $dir, or give another directory." >&2
  exit 2
fi
if ! git var GIT_AUTHOR_IDENT >/dev/null 2>&1; then
  echo "Git does not know your name. Set user.name and user.email with git config --global." >&2
  exit 2
fi
mkdir -p "$dir"
cd "$dir"
cp "$here/agent.sh" "$here/examiner.sh" .
git init -q --bare -b main host.git
git init -q -b main shop
cd shop
mkdir tests
cat >shop.sh <<'END'
# Prices are in cents.
price() {
  echo 1000
}
END
cat >tests/price.sh <<'END'
. ./shop.sh
[ "$(price)" = 1000 ]
END
cat >test.sh <<'END'
for test in tests/*.sh; do
  sh "$test" || { echo "FAILED $test"; exit 1; }
done
END
echo "# Shop" >README.md
cat >CHECKLIST.md <<'END'
- [ ] T1 Add 20% tax to any price, so that 1000 is 1200
- [ ] T2 Take a discount off a price
- [ ] T3 Explain the prices in the README
- [ ] T4 Charge for shipping
END
git add -A
git commit -qm "Start the shop"
git remote add origin "$(dirname "$PWD")/host.git"
git push -qu origin main
