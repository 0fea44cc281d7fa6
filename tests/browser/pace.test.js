// The pages are quick to work through.
import assert from "node:assert/strict";
import { test } from "node:test";

import { World, audit, click, press, sees } from "./world.js";

const lines = (count, word) => Array.from({ length: count }, (_, at) => `${word}_${at} = ${at}\n`).join("");
const listed = (page) => page.locator("[data-stop]:visible").allInnerTexts();

test("one queue has all repositories, oldest first, and a decision leads to the next entry", async (t) => {
  const [w, other] = [new World(t), new World(t)];
  for (const [world, task] of [[w, "T1"], [other, "T2"], [w, "T3"]]) world.push("PARKED", task, { [`held/${task}`]: "1\n" });
  const page = await w.open({ repositories: [".", other.dir] });
  assert.deepEqual(await listed(page), ["T1", "T2", "T3"]);
  await page.getByLabel("Show only").selectOption({ label: "app (2)" });
  assert.deepEqual(await listed(page), ["T2"]);
  await click(page, "link", "T2");
  for (const next of ["Next: T3", "Next: T1", "Go to the queue"]) {
    await click(page, "button", "Approve");
    await page.locator(":focus", { hasText: next }).waitFor();
    await page.keyboard.press("Enter");
  }
  await sees(page, "Nothing waits for you");
});

test("j and k keep their place, and Escape leaves the reason", async (t) => {
  const w = new World(t);
  for (const task of ["T1", "T2", "T3", "T4"]) w.push("PARKED", task, { [`held/${task}`]: "1\n", one: "1\n", two: "2\n" });
  const page = await w.open();
  assert.equal(await press(page, "j", "j"), "T2");
  await page.getByRole("heading").click();
  assert.equal(await press(page, "j"), "T3");
  await page.keyboard.press("Enter");
  await sees(page, "Why it waits");
  assert.match(await press(page, "j", "j"), /^one/);
  assert.match(await press(page, "d", "j", "Escape", "j"), /^two/);
  assert.equal(await page.getByLabel("Reason").inputValue(), "j");
  await click(page, "button", "Reject");
  await click(page, "link", "Go to the queue");
  await sees(page, "oldest first");
  assert.equal(await press(page, "j"), "T4");
  assert.equal(await press(page, "j", "k"), "T2");
});

test("long lists have a search and a filter", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "# Shop\n- [x] Pay by card\n- [ ] Pay by post\n- [!] Ship by post\n" });
  for (const task of ["apples", "pears"]) w.push("PARKED", task, { [`held/${task}.py`]: "1\n" });
  const page = await w.open();
  await press(page, "/");
  await page.keyboard.type("review_path PEARS.py");
  assert.deepEqual(await listed(page), ["pears"]);
  assert.equal(await press(page, "Escape", "j"), "pears");
  await page.reload();
  await sees(page, "1 of 2 are shown");

  await click(page, "link", "Progress of app");
  await page.getByLabel("Search the items").fill("post");
  assert.deepEqual(await listed(page), ["Pay by post", "Ship by post"]);
  await page.getByLabel("Show only").selectOption({ label: "skipped" });
  assert.deepEqual(await listed(page), ["Ship by post"]);
  await audit(page, "progress-filtered");
});

test("generated files come last and folded, and renames and changes of white space can be seen", async (t) => {
  const w = new World(t, { "old.py": lines(12, "a"), "tabs.py": "if a:\n    b = 1\n", "CHECKLIST.md": "- [ ] T1 tidy\n" });
  w.push("PARKED", "T1", {
    "Cargo.lock": lines(30, "locked"),
    "held/uv.lock": "held = 1\n",
    "yarn.lock": "#!/bin/sh\n",
    "old.py": null,
    "new.py": lines(12, "a").replace("a_5 = 5", "a_5 = 6"),
    "tabs.py": "if a:\n\tb = 1 \n",
    "CHECKLIST.md": "- [x] T1 tidy\n",
  });
  const page = await w.open();
  await click(page, "link", "T1");
  const files = () => page.locator("details.file").evaluateAll((all) => all.map((it) => [it.querySelector("code").innerText, it.open]));
  const open = ["held/uv.lock", "yarn.lock", "old.py → new.py", "tabs.py", "CHECKLIST.md"].map((path) => [path, true]);
  assert.deepEqual(await files(), [...open, ["Cargo.lock", false]]);
  for (const text of ["Only its white space changed", "····b·=·1", "→b·=·1·", "Change old.py."]) await sees(page, text);
  await audit(page, "entry-folded");

  await click(page, "link", "T1 tidy");
  for (const text of ["rename from old.py", "+→b·=·1·"]) await sees(page, text);
  assert.equal(await page.getByText("locked_3 ").isVisible(), false);
  await page.getByText("Cargo.lock generated").click();
  await sees(page, "locked_3 ");
  for (const command of ["claimhook show T1", "claimhook review show T1"]) {
    assert.match(w.sh(command), /held = 1[^]*#!.bin.sh\nCargo.lock is generated. --generated shows its lines.$/);
    assert.doesNotMatch(w.sh(command), /locked_3/);
    assert.match(w.sh(`${command} --generated`), /tabs.py[^]*locked_29 = 29$/);
    assert.match(w.sh(`${command} --json`), /locked_29/);
  }
});
