// Reports and selects tests from inside node:test, jest, vitest or mocha.
"use strict";
const fs = require("fs");
const path = require("path");

const { only, added } = JSON.parse(fs.readFileSync(path.join(__dirname, "request.json"), "utf8"));
const { appendFileSync } = fs; // a test may replace it
const { argv, env } = process;
const unique = `${env.RALPH_STEP || 0}-${Math.random().toString(36).slice(2)}`;
const out = path.join(__dirname, "out", unique);

const real = (file) => (fs.existsSync(file) ? fs.realpathSync(file) : path.resolve(file));
const wanted = (file) => !only || real(file) in only;
const begin = () => appendFileSync(`${out}.jsonl`, "");
const add = (file, names, outcome, error = "") =>
  appendFileSync(`${out}.jsonl`, JSON.stringify([file, names, outcome, error.slice(0, 4000)]) + "\n");
const described = (error) => (error && error.name ? `${error.name}: ${error.message}` : `${error}`);

// Keeps the hooks from the runs that tests start.
function alone() {
  for (const [name, ours] of Object.entries(added)) {
    const rest = (env[name] || "").split(ours).join("").replace(/^[: ]+|[: ]+$/g, "");
    if (rest) env[name] = rest;
    else delete env[name];
  }
}

function dropOption(pattern) {
  for (let at; (at = argv.findIndex((word) => pattern.test(word))) > 1; ) {
    argv.splice(at, /^\d+$/.test(argv[at + 1]) ? 2 : 1);
  }
}

function addOptions(...options) {
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...options);
}

// `node --test` starts a process for each file, which writes its events to stdout. A reporter given
// in NODE_OPTIONS would clash with the command's own, and older versions refuse the option.
function nodeTest(file) {
  begin();
  if (!wanted(file)) process.exit(0);
  alone();
  const titles = [];
  const seen = new Set();
  let crash = "";
  const note = ({ type, data }) => {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") return;
    const error = Buffer.from(data.details.error || "").toString("latin1").replace(/\0/g, "");
    const excused = data.skip !== undefined || data.todo !== undefined;
    const outcome = excused ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const isSuite = data.details.type === "suite";
    if (error.includes("subtestsFailed") || (isSuite && outcome === "passed")) return;
    const [cause = ""] = error.match(/[A-Z][a-z]\w*Error( \[\w+\])?: .*|Cannot find .*/) || [];
    seen.add(outcome);
    add(file, [...titles.slice(0, data.nesting), data.name], outcome, cause);
  };
  const write = process.stdout.write;
  process.stdout.write = function (chunk, ...rest) {
    try {
      // Each event has a header of two bytes, and its length in four.
      if (chunk[0] === 0xff) note(require("v8").deserialize(chunk.subarray(6)));
    } catch {}
    return write.call(this, chunk, ...rest);
  };
  add(file, [], "running");
  process.on("uncaughtExceptionMonitor", (error) => (crash = crash || described(error)));
  process.on("exit", (code) => {
    if ((code || process.exitCode) && !seen.has("failed")) add(file, [], "failed", crash);
    else add(file, [], seen.size ? "loaded" : "passed");
  });
}

function jest(folder) {
  alone();
  dropOption(/^(--bail|-b)(=|$)/);
  addOptions("--bail=0");
  if (argv.some((word) => /^--(outputFile|filter|listTests|showConfig)/.test(word))) return;
  addOptions("--json", `--outputFile=${out}.jest`);
  if (!only) return;
  begin();
  const isOld = parseInt(require(path.join(folder, "package.json")).version) < 30;
  const filter = `const only = ${JSON.stringify(only)};
    module.exports = async (files) => ({
      filtered: files.filter((file) => file in only).map((test) => (${isOld} ? { test } : test)),
    });`;
  fs.writeFileSync(`${out}.cjs`, filter);
  addOptions(`--filter=${out}.cjs`, "--passWithNoTests", "--coverage=false");
}

function vitest() {
  alone();
  if (/^(bench|list|init|related)$/.test(argv[2])) return;
  dropOption(/^--bail(=|$)/);
  addOptions("--bail=0");
  if (argv.some((word) => /^--outputFile(=|\.json|$)/.test(word))) return;
  if (!argv.some((word) => word.startsWith("--reporter"))) addOptions("--reporter=default");
  addOptions("--reporter=json", `--outputFile.json=${out}.jest`);
  if (!only) return;
  begin();
  const takesNoValue = /^[^-]|=|^--(no-|(run|coverage|globals|silent|dom|passWithNoTests)$)/;
  const isFilter = (word, at) => at > 1 && !/^(-|run$)/.test(word) && takesNoValue.test(argv[at - 1]);
  const filters = argv.filter(isFilter).map((word) => path.normalize(word));
  const files = Object.keys(only).filter(
    (file) => !filters.length || filters.some((word) => path.relative(".", file).includes(word)),
  );
  if (!files.length) process.exit(0);
  argv.splice(0, Infinity, ...argv.filter((word, at) => !isFilter(word, at)));
  dropOption(/^--(coverage|passWithNoTests)$|^--coverage.enabled/);
  addOptions("--passWithNoTests", "--coverage.enabled=false", ...files);
}

function mocha(folder) {
  const Mocha = require(folder).Mocha || require(folder).default || require(folder);
  const { loadFilesAsync, run } = Mocha.prototype;
  let isNested = false;
  Mocha.prototype.loadFilesAsync = async function (...options) {
    if (isNested) return loadFilesAsync.apply(this, options);
    alone();
    const files = this.files.filter(wanted);
    for (const file of files) {
      this.files = [file];
      await loadFilesAsync.apply(this, options).catch((error) => {
        const test = new Mocha.Test(`${path.relative(".", file)} loads`, () => Promise.reject(error));
        this.suite.addTest(Object.assign(test, { unloaded: path.resolve(file) }));
      });
    }
    this.files = files;
  };
  Mocha.prototype.run = function (...options) {
    if (isNested) return run.apply(this, options);
    isNested = true;
    alone();
    begin();
    this.files = this.files.filter(wanted);
    const lift = (suite) => suite.bail(false).suites.forEach(lift);
    lift(this.suite);
    const runner = run.apply(this, options);
    const outcomes = { test: "running", pass: "passed", fail: "failed", pending: "skipped" };
    for (const [event, outcome] of Object.entries(outcomes)) {
      runner.on(event, (test, error) => {
        const file = test.unloaded || test.file || (test.parent || {}).file || process.cwd();
        add(file, test.unloaded ? [] : test.titlePath(), outcome, error ? described(error) : "");
      });
    }
    runner.on("fail", ({ type, ctx }, error) => {
      const test = type === "hook" && ctx && ctx.currentTest;
      if (test) add(test.file, test.titlePath(), "failed", described(error));
    });
    return runner;
  };
}

// Its cache would answer without a report, and its strict mode withholds the hooks.
function turbo() {
  if (!argv.some((word) => /test|lint|check|type/.test(word) && word !== argv[1])) return;
  if (argv.some((word) => /deploy|publish|release/.test(word))) return;
  Object.assign(env, { TURBO_FORCE: "true", TURBO_ENV_MODE: "loose", TURBO_LOG_ORDER: "stream" });
  if (!argv.some((word) => word.startsWith("--continue"))) addOptions("--continue");
}

const main = argv[1] && require("worker_threads").isMainThread ? real(argv[1]) : "";
const packageOf = (pattern) => (main.match(pattern) || [])[1];
let folder;
try {
  if (main && env.NODE_TEST_CONTEXT === "child-v8") nodeTest(main);
  else if ((folder = packageOf(/(.*\/jest(-cli)?)\/bin\/jest\.js$/))) jest(folder);
  else if (main.endsWith("/turbo/bin/turbo")) turbo();
  else if (main.endsWith("/vitest/vitest.mjs")) vitest();
  else if ((folder = packageOf(/(.*\/mocha)\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/))) mocha(folder);
} catch {} // a version that is built otherwise runs as it is, and its text is read
