// The queue and its entries: what they show, each action, and each way in which an action fails.
import assert from "node:assert/strict";
import { test } from "node:test";

import { World, audit, click, sees } from "./world.js";

const lines = (count, word) => Array.from({ length: count }, (_, at) => `${word}_${at} = ${at}\n`).join("");

async function openEntry(w, task, options) {
  const page = await w.open(options);
  await click(page, "link", task);
  return page;
}

test("the queue has every repository, and says what to do when it is empty or broken", async (t) => {
  const w = new World(t);
  w.push("PARKED", "T1", { "held/a": "1\n" });
  w.sh("for name in empty broken; do git init -q --bare ../$name.git; claimhook install ../$name.git; done");
  const page = await w.open({ repositories: [".", "../empty.git", "../broken.git"] });
  assert.equal(page.url(), `${w.origin}/`);
  w.write({ "../broken.git/claimhook.toml": "strkes = 1" });
  await page.reload();
  for (const text of ["T1", "REVIEW_PATH", /seconds? ago/, "The queue of broken cannot be read", "strkes", "claimhook doctor"]) await sees(page, text);
  await audit(page, "queue");
  await click(page, "link", "Progress of empty");
  await sees(page, "There is no progress to show");
  await audit(page, "progress-empty");
  await page.goto(`${w.origin}/entry?repo=app&name=T9`);
  await sees(page, "no open entry is named T9");
  await audit(page, "error");
});

test("an entry is approved by keyboard alone", async (t) => {
  const w = new World(t);
  w.push("PARKED", "T1", { "held/a": "1\n" });
  w.push("PARKED", "T2", { "held/b": "2\n" });
  const page = await w.open();
  for (const key of ["j", "j", "k", "j", "Enter"]) await page.keyboard.press(key);
  await page.waitForURL(/entry/);
  await page.keyboard.press("d");
  await page.keyboard.type("just kidding");
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await sees(page, "is now at");
  await audit(page, "landed");
  assert.deepEqual([w.accepted("held/a"), w.accepted("held/b")], ["", "2"]);
  assert.equal(JSON.parse(w.sh("claimhook review show T2 --json")).closed.reason, "just kidding");
});

test("a rejection needs a reason, which arrives whole, also with no script", async (t) => {
  const w = new World(t);
  w.push("PARKED", "T1", { "held/a": "1\n" });
  const page = await openEntry(w, "T1", { javaScriptEnabled: false });
  await click(page, "button", "Reject");
  assert.match(page.url(), /entry/);
  const reason = "두 줄 <b>\nلا تفعل هذا";
  await page.getByLabel("Reason").fill(reason);
  await click(page, "button", "Reject");
  await sees(page, "next attempt is told your reason");
  assert.equal(JSON.parse(w.sh("claimhook review show T1 --json")).closed.reason, reason);
  await click(page, "link", "Closed");
  await click(page, "link", "T1");
  await sees(page, "لا تفعل هذا");
  assert.equal(await page.getByRole("button").count(), 0);
});

test("a retry keeps an entry open until the policy lets it pass", async (t) => {
  const w = new World(t);
  w.push("PARKED", "T1", { "held/a": "1\n" });
  const page = await openEntry(w, "T1");
  await click(page, "button", "Retry");
  await sees(page, "It does not pass");
  await audit(page, "still-open");
  w.policy("");
  await click(page, "link", "See the entry");
  await click(page, "button", "Retry");
  await sees(page, "is now at");
  await click(page, "link", "Closed");
  await sees(page, "Retried by");
  await audit(page, "closed");
});

test("an action applies only to what was shown", async (t) => {
  const w = new World(t, { "held/a": lines(20, "a") });
  const edited = lines(20, "a").replace("a_1 ", "first ");
  w.push("PARKED", "T1", { "held/a": edited.replace("a_18 ", "second ") });
  const page = await openEntry(w, "T1");
  const isRefused = async (button, text) => {
    await page.getByLabel("Reason").fill("My words");
    await click(page, "button", button);
    await sees(page, text);
    await sees(page, "My words");
    await click(page, "link", "See the entry");
  };

  w.land({ "held/a": edited });
  await isRefused("Approve", "what this entry would land has changed");
  await sees(page, "What would land differs");
  await audit(page, "entry-differs");
  w.policy("[paths]\nreview = ['held/']\n[limits]\nlines = 1");
  w.sh("claimhook review retry T1 || true");
  await isRefused("Reject", "this entry has changed");
  w.sh("claimhook review reject T1 --reason Elsewhere");
  await isRefused("Approve", /Rejected by .*Elsewhere/s);
  assert.equal(w.accepted("held/a"), edited.trim());
});

test("other work may land meanwhile, but a conflict or a new finding stops an approval", async (t) => {
  const w = new World(t);
  for (const task of ["free", "clash", "guarded"]) w.push("PARKED", task, { [`held/${task}`]: "1\n" });
  const page = await openEntry(w, "free");
  w.land({ "held/clash": "2\n" });
  await click(page, "button", "Approve");
  await sees(page, "is now at");

  await click(page, "link", "Go to the queue");
  await click(page, "link", "clash");
  await sees(page, "conflicts with main in held/clash");
  assert.deepEqual(await page.getByRole("button").allInnerTexts(), ["Send back", "Reject"]);
  await click(page, "button", "Send back");
  await sees(page, "goes on from these files");

  await click(page, "link", "Go to the queue");
  await click(page, "link", "guarded");
  w.policy("[paths]\nprotected = ['held/guarded']");
  await click(page, "button", "Approve");
  await sees(page, "findings that the entry did not list");
  assert.equal(w.accepted("held/guarded"), "");
});

test("a slow verify shows its progress, and a failed one its output", async (t) => {
  const w = new World(t);
  w.push("PARKED", "T1", { "held/a": "1\n" });
  const command = `until [ -e ${w.root}/go ]; do sleep 0.1; done; [ ! -e held/a ] || { echo '<b>1 test failed'; false; }`;
  w.policy(`[paths]\nreview = ['held/']\n[verify]\nsandbox = "none"\ncommand = "${command}"`);
  const page = await openEntry(w, "T1");
  await click(page, "button", "Approve");
  await sees(page, "verify: running");
  await audit(page, "working");
  w.write({ "../go": "" });
  await sees(page, "Still open");
  await click(page, "link", "See the entry");
  await page.locator("pre", { hasText: /^[^$]*<b>1 test failed/ }).waitFor();
  await click(page, "button", "Approve");
  await sees(page, "is now at");
});

test("each kind of file is readable beside its description, and all that an agent wrote stays text", async (t) => {
  const markup = '<img src=x onerror=alert(1)>"</pre></table><script>alert(2)</script>';
  const w = new World(t, { "old.py": lines(12, "a"), "run.sh": "true\n", "gone.txt": "x\n", "CHECKLIST.md": "- [ ] 가격 표시\n" });
  w.push("REJECTED", markup, { "src/a.py": "a = 2\n" }, { changes: [{ path: "other", description: "Wrong." }] });
  w.sh("chmod +x run.sh; ln -s old.py link");
  const files = {
    "CHECKLIST.md": "- [x] 가격 표시\n",
    "old.py": null,
    "gone.txt": null,
    "held/new.py": lines(12, "a").replace("a_5 = 5", `def five():  # ${markup}\r\n    return "\u202efive"`),
    "logo.png": Buffer.from([137, 80, 78, 71, 0, 0, 0, 1, 255, 0]),
    "src/wide.txt": "w".repeat(600),
  };
  const changes = [
    { path: "held/new.py", from: "old.py", description: `Rename it, and add five. ${markup}` },
    { path: "logo.png", description: "أضف الشعار (logo.png)." },
    ...["gone.txt", "run.sh", "link", "src/wide.txt"].map((path) => ({ path, description: `고친다 ${path}` })),
  ];
  w.push("PARKED", markup, files, { changes, summary: markup });
  const page = await openEntry(w, markup);
  const renamed = page.locator("details", { hasText: "old.py → held/new.py" });
  for (const text of ["Rename it, and add five. <img", "REVIEW_PATH", "\\u{202e}five", "CR LF"]) await sees(renamed, text);
  assert.equal(await renamed.locator(".add .keyword").first().innerText(), "def");
  assert.equal(await renamed.locator("tr").count(), 9);
  for (const text of ["10 bytes that is binary", "an executable file", "a symbolic link", "deleted", "CLAIMED_NOT_CHANGED"]) await sees(page, text);
  assert.equal(await page.locator("main img, main script").count(), 0);
  await audit(page, "entry");
  await click(page, "link", "가격 표시");
  await sees(page, "The work in the queue");
  assert.equal(await page.locator("main img, main script").count(), 0);
});

test("a file that is too large for the entry's page has one of its own", async (t) => {
  const w = new World(t, {}, "[paths]\nreview = ['held/']\n[limits]\nlines = 20000");
  w.push("PARKED", "T1", { "held/large.txt": lines(10_001, "a"), "small.py": "b = 1\n" });
  const page = await openEntry(w, "T1");
  assert.equal(await page.locator("tr").count(), 1);
  await click(page, "link", "Show it alone");
  await page.waitForURL(/file=/);
  assert.equal(await page.locator("tr").count(), 10_001);
});
