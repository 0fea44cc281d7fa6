// The pages have all that the terminal knows, in words that need no manual.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { startNight } from "./agent.js";
import { World, audit, click, sees } from "./world.js";

test("an item links to each that it waits for, and titles are rendered", async (t) => {
  const list = "- [ ] **T1** use `a<b>`\n- [!] T2 see [the docs](https://example.com) <img src=x>\n- [ ] T3 last (depends on T1, T2)\n";
  const w = new World(t, { "CHECKLIST.md": list });
  const page = await w.open();
  await click(page, "link", "Progress of app");
  const waiting = page.locator("section", { hasText: "waits for" }).getByRole("link");
  const titles = ["T1 use a<b>", "T2 see the docs <img src=x>"];
  assert.deepEqual(await waiting.allInnerTexts(), ["T3 last (depends on T1, T2)", ...titles]);
  await waiting.first().click();
  await sees(page, `It waits for ${titles[0]} (pending), ${titles[1]} (skipped).`);
  await audit(page, "item-waiting");
  await click(page, "link", titles[0]);
  assert.deepEqual(await page.locator("h1 strong, h1 code").allInnerTexts(), ["T1", "a<b>"]);
  assert.equal(await page.title(), `${titles[0]} · claimhook`);
  assert.match(w.sh("claimhook show T3"), /waits for ".*T1.*" \(pending\), "T2 .*" \(skipped\)/);
});

test("a failed item's page has its files, its whole log and a requeue of it alone, and its cost outlasts a rewording", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "- [ ] broken\n- [ ] stuck\n" });
  await once(startNight(w), "exit");
  const page = await w.open();
  await click(page, "link", "Progress of app");
  for (const text of ["The tests failed.", "The agent changed nothing.", "$0.50"]) await sees(page, text);
  await click(page, "link", "broken");
  for (const text of ["The last attempt's files", "+++ b/broken"]) await sees(page, text);
  await audit(page, "item-failed");
  await click(page, "link", "The last attempt's whole log");
  await sees(page, /the first line\s+1\s+2\s[^]*\s2000\s/);
  await page.goBack();
  await page.getByLabel("What has changed?").fill("The test is mended");
  await click(page, "button", "Requeue this item");
  await sees(page, "1 item pending again");
  assert.equal(w.accepted("CHECKLIST.md"), "- [ ] broken\n- [!] stuck");

  w.land({ "CHECKLIST.md": "- [ ] broken, in other words\n- [!] stuck\n" });
  await click(page, "link", "Go to progress");
  for (const text of ["$0.50", "no longer in the list"]) await sees(page, text);
  await click(page, "link", "stuck");
  assert.equal(await page.getByLabel("What has changed?").inputValue(), "");
});

test("an attempt that was cut short says so in words, and has its log", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "- [ ] slow\n" });
  const page = await w.open();
  await click(page, "link", "Progress of app");
  const night = startNight(w);
  await sees(page, "I am on <i>slow</i>");
  night.kill();
  await once(night, "exit");
  await click(page, "link", "slow");
  await sees(page, "ended by a signal or a crash");
  assert.doesNotMatch(await page.locator("main").innerText(), /cut-short/);
  await click(page, "link", "The last attempt's whole log");
  await sees(page, "I am on <i>slow</i>");
  await audit(page, "log");
});

test("the queue shows a conflict, an approval under way in a terminal, and who closed an entry and why", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "- [ ] T2 slow\n" });
  w.push("PARKED", "T1", { "held/a": "1\n" });
  w.push("PARKED", "T2", { "held/b": "1\n", "CHECKLIST.md": "- [x] T2 slow\n" });
  w.deadLetter("T3", { c: "1\n" });
  w.land({ "held/a": "2\n" });
  const command = `touch ${w.root}/started; until [ -e ${w.root}/go ]; do sleep 0.1; done`;
  w.policy(`[paths]\nreview = ['held/']\n[verify]\nsandbox = "none"\ncommand = "${command}"`);
  const approval = w.spawn("review", "approve", "T2");
  w.sh("until [ -e ../started ]; do sleep 0.1; done");
  const page = await w.open();
  await sees(page.locator("li", { hasText: "T1" }), "conflicts with main");
  await sees(page.locator("li", { hasText: "T2" }), "being approved");
  await audit(page, "queue-states");
  await click(page, "link", "T2");
  await sees(page, "Someone is approving");

  approval.kill("SIGKILL");
  await once(approval, "exit");
  w.write({ "../go": "" });
  await page.reload();
  assert.equal(await page.getByText("Someone is approving").count(), 0);
  w.sh("claimhook review reject T2 --reason 'Too slow'");
  await click(page, "link", "Closed");
  for (const text of ["Rejected by", "Too slow"]) await sees(page, text);
  await click(page, "link", "T2");
  await click(page, "link", "T2 slow");
  await sees(page, "Pushes that the gate did not accept");
  for (const text of ["Rejected by", "Too slow"]) await sees(page, text);
});

for (const [name, repositories] of [["app", []], ["new one", ["../new one.git"]]]) {
  test(`the commands that a project with no items is given work: ${name}`, async (t) => {
    const w = new World(t);
    w.sh("git init -q --bare -b master '../new one.git'; claimhook install '../new one.git'");
    const page = await w.open({ repositories });
    await sees(page, "Nothing waits for you");
    await audit(page, "queue-empty");
    await click(page, "link", `Progress of ${name}`);
    await click(page, "link", `Progress of ${name}`);
    await sees(page, "There is no progress to show");
    assert.ok((await page.waitForResponse(/night/)).ok());
    await audit(page, "progress-new");

    w.write({ "CHECKLIST.md": "- [!] one\n" });
    w.sh("git add -A; git commit -qm List");
    w.sh(await page.locator("pre").innerText());
    await sees(page, "0 of 1 item done");
    w.sh(`cd /; ${await page.locator("pre", { hasText: "requeue" }).innerText()}`);
    await sees(page, "run --agent NAME");
  });
}
