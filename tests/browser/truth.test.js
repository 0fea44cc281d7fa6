// A page never tells the opposite of what happened, and an action changes only what was shown.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { startNight } from "./agent.js";
import { World, audit, click, sees, sendTwice } from "./world.js";

const shown = (w, task) => JSON.parse(w.sh(`claimhook review show ${task} --json`));
const openTasks = (w) => JSON.parse(w.sh("claimhook review list --json")).map((entry) => entry.task);
const text = (page) => page.locator("main").innerText();

test("a form that is sent twice acts once, and says what that did", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "- [!] one\n" });
  for (const task of ["T1", "T2"]) w.push("PARKED", task, { [`held/${task}`]: "1\n" });
  const page = await w.open();
  await click(page, "link", "T1");
  await page.getByRole("button", { name: "Approve" }).dblclick();
  await sees(page, "is now at");
  await click(page, "link", "Next: T2");
  await page.getByLabel("Reason").fill("No");
  await sendTwice(page, "Reject");
  await sees(page, "next attempt is told your reason");
  await click(page, "link", "Progress of app");
  await page.getByLabel("What has changed?").fill("Much");
  await sendTwice(page, "Requeue 1 item");
  await sees(page, "1 item pending again");
});

test("after a restart, an old tab shows no other result, and no reason is lost", async (t) => {
  const w = new World(t);
  for (const task of ["T1", "T2", "T3"]) w.push("PARKED", task, { [`held/${task}`]: "1\n" });
  const result = await w.open();
  await click(result, "link", "T1");
  await click(result, "button", "Retry");
  await sees(result, "Still open");
  const form = await w.context.newPage();
  await form.goto(w.origin);
  await click(form, "link", "T3");
  await form.getByLabel("Reason").fill("Long thoughts");

  const fresh = await w.restart();
  await click(fresh, "link", "T2");
  await click(fresh, "button", "Approve");
  await sees(fresh, "is now at");
  await result.reload();
  await sees(result, "no longer knows how this ended");
  await click(form, "button", "Reject");
  for (const words of ["has been started again", "Long thoughts"]) await sees(form, words);
  await audit(form, "restarted");
  await click(fresh, "link", "Next: T3");
  assert.equal(await fresh.getByLabel("Reason").inputValue(), "Long thoughts");

  const url = await w.restart({ opensIt: false });
  await click(fresh, "button", "Reject");
  await sees(fresh, "Open the whole URL");
  await fresh.goto(url);
  await click(fresh, "link", "T3");
  w.policy("");
  await click(fresh, "button", "Retry");
  await sees(fresh, "is now at");
  assert.equal(shown(w, "T3").closed.reason, "Long thoughts");
});

test("a killed night has died at once in its clone, and a server tells its death from its end", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "- [ ] slow\n" });
  const clone = await w.open();
  await click(clone, "link", "Progress of app");
  const night = startNight(w);
  await sees(clone, "I am on <i>slow</i>");
  night.kill("SIGKILL");
  await sees(clone, "The night died");
  assert.doesNotMatch(await text(clone), /at work|running/);
  await audit(clone, "night-died");
  await clone.close();

  const server = await w.serve("127.0.0.1:0", ["../gate.git"]);
  await click(server, "link", "Progress of gate");
  await sees(server, /was running \d+ seconds? ago/);
  await sees(server, "has probably died");
  await audit(server, "night-silent");
  w.write({ "../signals/go": "" });
  await once(startNight(w), "exit");
  await sees(server, /It ended .*: every item is done/);
  assert.doesNotMatch(await text(server), /died|at work/);
});

test("the live part says when it is paused or out of date, and a link in focus does not stop it", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "- [ ] one\n" });
  w.push("PARKED", "T1", { "held/a": "1\n" });
  const page = await w.open();
  await click(page, "link", "Progress of app");
  await page.getByText("of 1 item done").selectText();
  w.land({ "CHECKLIST.md": "- [ ] one\n- [ ] two\n" });
  await sees(page, "paused while text in it is selected");
  await page.evaluate(() => getSelection().empty());
  await sees(page, "of 2 items done");
  await page.getByRole("link", { name: /The queue holds/ }).focus();
  w.land({ "CHECKLIST.md": "- [ ] one\n- [ ] two\n- [ ] three\n" });
  await sees(page, "of 3 items done");
  assert.match(await page.locator(":focus").innerText(), /The queue holds/);

  w.policy("strkes = 1");
  await sees(page, /The server says: .*strkes/s);
  w.policy("");
  await w.restart({ opensIt: false });
  await sees(page, "has been started again");
});

test("an entry with two claims is listed under its own item", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "- [ ] first item\n\n- [ ] second item\n" });
  const claim = { task_id: "T1", summary: "Add a.", changes: [{ path: "a", description: "Add a." }] };
  w.write({ a: "1\n", "CHECKLIST.md": "- [x] first item\n\n- [ ] second item\n", ".claim/claim.json": JSON.stringify(claim) });
  w.sh("git add -A; git commit -qm First");
  w.push("PARKED", "T2", { "held/b": "1\n", "CHECKLIST.md": "- [x] first item\n\n- [x] second item\n" });
  const page = await w.open();
  assert.match(await text(page), /T2\s+second item[^]*also carries work on T1/);
  await click(page, "link", "Progress of app");
  await page.getByRole("heading", { name: "parked second item" }).waitFor();
  await sees(page, "also carries work on first item");
  await click(page, "link", "first item");
  await sees(page, "+++ b/a");
});

test("a requeue closes only the dead letters that were shown, and changes no time of parking", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "- [ ] T1 listed\n" });
  for (const task of ["T1", "T9"]) w.deadLetter(task, { [task]: "1\n" });
  w.land({ "CHECKLIST.md": "- [!] T1 listed\n" });
  const page = await w.open();
  const times = async () => {
    await click(page, "link", "Progress of app");
    await click(page, "link", "T1 listed");
    const onItem = await page.locator("li", { hasText: "See the entry" }).locator("time").getAttribute("datetime");
    await click(page, "link", "See the entry");
    return [onItem, await page.locator("time").first().getAttribute("datetime")];
  };
  const before = await times();
  await page.waitForFunction((time) => Date.now() - Date.parse(time) > 2000, before[0]);
  await click(page, "link", "Progress of app");
  await page.getByLabel("What has changed?").fill("Much");
  await click(page, "button", "Requeue 1 item");
  await sees(page, "1 dead letter closed");
  assert.deepEqual(openTasks(w), ["T9"]);
  assert.deepEqual(await times(), before);

  await click(page, "link", "Queue");
  await click(page, "link", "T9");
  await audit(page, "dead-letter");
  await page.getByLabel("What has changed?").fill("More");
  await click(page, "button", "Requeue");
  await sees(page, "1 dead letter closed");
  assert.deepEqual(openTasks(w), []);
});

test("an item's link opens that item after an edit of the list, and never another", async (t) => {
  const w = new World(t, { "CHECKLIST.md": "- [ ] one\n- [ ] two\n" });
  const page = await w.open();
  await click(page, "link", "Progress of app");
  w.land({ "CHECKLIST.md": "- [ ] zero\n- [ ] one\n- [ ] two\n" });
  await click(page, "link", "two");
  await page.getByRole("heading", { name: "two pending" }).waitFor();
  w.land({ "CHECKLIST.md": "- [ ] zero\n- [ ] one\n- [ ] two, but better\n" });
  await page.reload();
  await sees(page, "It has been reworded");
});

test("an approval that another has overtaken says that the entry landed", async (t) => {
  const w = new World(t);
  w.push("PARKED", "T1", { "held/a": "1\n" });
  const page = await w.open();
  await click(page, "link", "T1");
  w.sh("claimhook review approve T1");
  await click(page, "button", "Approve");
  await sees(page, /Approved by .*, and landed/);
  assert.doesNotMatch(await text(page), /Not done/);
});

test("neither a file's name nor a fold hides a change", async (t) => {
  const w = new World(t, { "notes.txt": "1\n", "CHECKLIST.md": "- [ ] T1 one\n" });
  const forged = "x\nrename from notes.txt\nrename to app.js\ndiff --git a/yarn.lock b/yarn.lock\ny.js";
  const files = { "held/a": "1\n", "notes.txt": "hidden\n", "app.js": "// \0\nrun();\n", [forged]: "// \0\nforged();\n", "yarn.lock": "a: 1\n" };
  w.push("PARKED", "T1", { ...files, "CHECKLIST.md": "- [x] T1 one\n" });
  const page = await w.open();
  for (const link of ["T1", "T1 one"]) {
    await click(page, "link", link);
    for (const words of ["hidden", "run();", "forged();"]) await sees(page, words);
  }
  assert.match(w.sh("claimhook review show T1"), /hidden[^]*run\(\);[^]*forged\(\);/);
  w.policy("[paths]\ngenerated = []");
  assert.match(w.sh("claimhook review show T1"), /a: 1/);
});

test("thousands of items are requeued at once", async (t) => {
  const w = new World(t, { "CHECKLIST.md": Array.from({ length: 4000 }, (_, at) => `- [!] item ${at}\n`).join("") });
  const page = await w.open();
  await click(page, "link", "Progress of app");
  await page.locator("input[name=reason]").fill("Much");
  await page.locator("form button").click();
  await sees(page, "4000 items pending again");
});
