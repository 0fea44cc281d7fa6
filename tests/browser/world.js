// The set-up of the browser tests: a gate with a clone, a running `claimhook serve`, and a page in Chromium.
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { after, before } from "node:test";

import axe from "axe-core";
import { chromium } from "playwright-core";

const binary = path.resolve(process.env.CLAIMHOOK);
let browser;

before(async () => {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args });
});
after(() => browser.close());

export class World {
  /** A clone `app` with these files, and its local gate with this policy. All of it ends with the test `t`. */
  constructor(t, files = {}, policy = "[paths]\nreview = ['held/']") {
    this.root = fs.mkdtempSync(path.join(os.tmpdir(), "claimhook-browser-"));
    this.dir = path.join(this.root, "app");
    this.env = { PATH: `${path.dirname(binary)}:${process.env.PATH}`, HOME: this.root, LC_ALL: "C.UTF-8", GIT_CONFIG_NOSYSTEM: "1" };
    this.processes = [];
    this.faults = [];
    t.after(() => this.end());
    fs.mkdirSync(this.dir);
    this.write({ "src/a.py": "a = 1\n", ...files });
    this.sh(`git config --global user.name agent; git config --global user.email agent@example.com
      git init -q -b main; git add -A; git commit -qm Start; claimhook init --gate ../gate.git; rm AGENTS.md`);
    this.policy(policy);
  }

  async end() {
    await this.context?.close();
    for (const child of this.processes.filter((it) => it.exitCode === null && it.signalCode === null)) {
      child.kill();
      await once(child, "exit");
    }
    fs.rmSync(this.root, { recursive: true, maxRetries: 10 });
    assert.deepEqual(this.faults, []);
  }

  sh(script) {
    return execFileSync("sh", ["-ec", script], { cwd: this.dir, env: this.env, encoding: "utf8", stdio: "pipe", timeout: 60_000 }).trim();
  }

  spawn(...args) {
    const child = spawn(binary, args, { cwd: this.dir, env: this.env, stdio: ["ignore", "pipe", "ignore"] });
    this.processes.push(child);
    return child;
  }

  /** Writes each file, or removes one whose content is null. */
  write(files) {
    for (const [name, content] of Object.entries(files)) {
      const file = path.join(this.dir, name);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      if (content === null) fs.rmSync(file);
      else fs.writeFileSync(file, content);
    }
  }

  policy(text) {
    this.write({ "../gate.git/claimhook.toml": text });
  }

  /** Pushes `files` with a claim for `task`, checks the verdict, and goes back to the accepted branch. */
  push(verdict, task, files, claim = {}) {
    const changes = Object.keys(files).filter((it) => it !== "CHECKLIST.md").map((it) => ({ path: it, description: `Change ${it}.` }));
    this.write({ ...files, ".claim/claim.json": JSON.stringify({ task_id: task, summary: `Work on ${task}.`, changes, ...claim }) });
    this.sh("git add -A; git commit -qm Work");
    const { stderr } = spawnSync("git", ["push"], { cwd: this.dir, env: this.env, encoding: "utf8" });
    assert.match(stderr, new RegExp(`claimhook: ${verdict} `));
    this.sh("git reset -q --hard origin/main");
  }

  /** Puts `files` on the accepted branch as its owner. */
  land(files) {
    this.sh("claimhook sync");
    this.write(files);
    this.sh("git add -A; git commit -qm Own; claimhook sync");
  }

  /** Pushes false claims for `task` until it is a dead letter. */
  deadLetter(task, files) {
    const claim = { changes: [{ path: "absent", description: "Wrong." }] };
    for (const verdict of ["REJECTED", "REJECTED", "PARKED"]) this.push(verdict, task, files, claim);
  }

  accepted(file) {
    return this.sh(`git -C ../gate.git show 'main:${file}' || true`);
  }

  /** Starts the server, and opens its URL. Any script error, breach of the page's policy or outside request is a fault. */
  async open({ repositories = [], ...options } = {}) {
    this.context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    this.context.setDefaultTimeout(60_000);
    return this.serve("127.0.0.1:0", repositories);
  }

  /** Starts the server again at the same address, and opens its new URL in another tab unless `opensIt` is false. */
  async restart({ opensIt = true } = {}) {
    this.server.kill();
    await once(this.server, "exit");
    return this.serve(new URL(this.origin).host, [], opensIt);
  }

  async serve(address, repositories, opensIt = true) {
    this.server = this.spawn("serve", "--listen", address, ...repositories);
    const [url] = await once(readline.createInterface(this.server.stdout), "line");
    this.origin = new URL(url).origin;
    if (!opensIt) return url;
    const page = await this.context.newPage();
    page.on("pageerror", (error) => this.faults.push(error.message));
    page.on("dialog", (dialog) => this.faults.push(dialog.message()));
    page.on("console", (message) => message.text().includes("Content Security Policy") && this.faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(this.origin) || this.faults.push(request.url()));
    await page.goto(url);
    return page;
  }
}

/** Waits until the page shows `text`. */
export function sees(page, text) {
  return page.getByText(text).filter({ visible: true }).first().waitFor();
}

/** Presses each of `keys`, and returns the text of what then has the focus. */
export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  return page.evaluate(() => document.activeElement.textContent.trim());
}

/** Sends the form of the button `name` twice, as a double click does when the first answer is slow. */
export async function sendTwice(page, name) {
  await page.getByRole("button", { name, exact: true }).evaluate(async (button) => {
    const body = new URLSearchParams(new FormData(button.form, button));
    await fetch(button.form.getAttribute("action"), { method: "POST", body });
  });
  await click(page, "button", name);
}

export function click(page, role, name) {
  return page.getByRole(role, { name, exact: true }).first().click();
}

/** Checks the page with axe-core, wide and narrow, light and dark. With SHOTS set, it saves a picture of each there. */
export async function audit(page, name) {
  await page.evaluate(axe.source);
  for (const [width, colorScheme] of [[390, "dark"], [390, "light"], [1280, "dark"], [1280, "light"]]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    if (process.env.SHOTS) await page.screenshot({ path: `${process.env.SHOTS}/${name}-${width}-${colorScheme}.png`, fullPage: true });
    const { violations } = await page.evaluate(() => axe.run({ preload: false }));
    const serious = violations.filter((it) => ["serious", "critical"].includes(it.impact));
    assert.deepEqual(serious.map((it) => [it.id, it.nodes[0].html, it.nodes[0].failureSummary]), [], `${name}, ${width}, ${colorScheme}`);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is wider than ${width} px`);
  }
}
