// The page of progress: the items, a requeue, an item's story, and a night that is running.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { startNight } from "./agent.js";
import { World, audit, click, sees } from "./world.js";

test("items, causes, costs and stories are shown, and a requeue applies to the items that were", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "# Shop\n- [ ] easy\n- [ ] stuck 하나\n- [ ] stuck two\n- [ ] T4 later (depends on T5)\n- [!] T5 by hand\n" });
  await once(startNight(w), "exit");
  const page = await w.open();
  await click(page, "link", "Progress of app");
  for (const text of ["1 of 5 items done", "runner_verified", "The runner says that its own test command passed.", "no-change", "$0.75", "The night has finished", "waits for"]) await sees(page, text);
  await click(page, "link", "stuck 하나");
  for (const text of ["strike for no-change", "I need a <key>.", "$0.25"]) await sees(page, text);
  await audit(page, "item");
  await page.goBack();

  const requeue = async (button) => {
    await page.getByLabel("What has changed?").first().fill("It has the key now");
    await click(page, "button", button);
  };
  w.sh("claimhook requeue --item 'stuck two' --reason Elsewhere");
  await requeue("Requeue 2 items");
  await sees(page, "have changed since they were shown");
  await click(page, "link", "Go to progress");
  await requeue("Requeue 1 item");
  await sees(page, "1 item pending again");
  assert.equal(w.accepted("CHECKLIST.md").split("[!]").length, 2);
  await click(page, "link", "Go to progress");
  await sees(page, "Requeue 2:");
  await page.getByRole("img", { name: /Done went from 0 to 1/ }).waitFor();
  await audit(page, "progress");
});

for (const [place, repositories, running] of [["clone", [], "I am on <i>slow</i>"], ["server", ["../gate.git"], "It was at work on"]]) {
  test(`a running night is live, seen from the ${place}`, async (t) => {
    const w = new World(t, { "CHECKLIST.md": "- [ ] slow\n" });
    const page = await w.open({ repositories });
    await page.getByRole("link", { name: "Progress of" }).click();
    startNight(w);
    await sees(page, running);
    await audit(page, `night-${place}`);
    w.write({ "../signals/go": "" });
    await sees(page, "1 of 1 item done");
    await sees(page, "The branch has moved since");
    w.server.kill();
    await sees(page, "no longer up to date");
  });
}
