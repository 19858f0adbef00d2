// Times guardfs's tools beside the reference server's, with one client, in turns.
// Arguments: guardfs, the reference server's script, a large tree to copy, and
// optionally a regular expression that picks the rows.
const assert = require("node:assert");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const [guardfs, reference, tree, pick = ""] = process.argv.slice(2);
const KiB = 1024, MiB = 1024 * KiB;

// source has lines of 32 bytes, and one near the middle that holds the turn.
const source = (size, turn) => {
  const lines = Array.from({ length: size / 32 }, (_, i) => `\tcall("item", ${i}, x);`.padEnd(31) + "\n");
  lines[lines.length >> 1] = `// turn ${turn % 2}.`.padEnd(31) + "\n";
  return lines.join("");
};

// A row has a name, a number of turns, the file's size, and each server's call
// for a turn with a pattern that its result must match.
const rows = [];
for (const [label, size, turns] of [["1 KiB", KiB, 1000], ["5 MiB", 5 * MiB, 7]]) {
  const path = "file.txt", contents = [source(size, 0), source(size, 1)];
  const change = (turn) => [`turn ${turn % 2}.`, `turn ${(turn + 1) % 2}.`];
  const row = (name, ours, theirs, n = turns) => rows.push({ name, turns: n, content: contents[0], ours, theirs });
  const read = () => ["read", { path }, /item/];
  row(`read ${label}`, read, () => ["read_text_file", { path }, /item/]);
  if (size > KiB) {
    row(`read ${label}, first 1,000 lines`, () => ["read", { path, limit: 1000 }, /999/], () => ["read_text_file", { path, head: 1000 }, /999/], 200);
  }
  row(`write ${label}`,
    (turn) => ["write", { path, content: contents[(turn + 1) % 2] }, /\+\/\/ turn/],
    (turn) => ["write_file", { path, content: contents[(turn + 1) % 2] }, /Successfully/]);
  row(`edit ${label}`,
    (turn) => ["edit", { path, old_string: change(turn)[0], new_string: change(turn)[1] }, /\+\/\/ turn/],
    (turn) => ["edit_file", { path, edits: [{ oldText: change(turn)[0], newText: change(turn)[1] }] }, /\+\/\/ turn/]);
}
rows.push({
  name: "glob `**/*.s`", turns: 3, content: "", sameLines: true,
  ours: () => ["glob", { path: "tree", pattern: "**/*.s", limit: 10000 }, /\.s\n$/],
  theirs: () => ["search_files", { path: "tree", pattern: "**/*.s" }, /\.s$/],
});

// idle answers each message at once, unparsed. Its time is the client's own.
const idle = `process.stdin.on("data", (data) => {
  const id = /"id":(\\d+)}\\n$/.exec(globalThis.tail = ((globalThis.tail ?? "") + data.subarray(-32)).slice(-32))?.[1];
  const result = id == 0 ? { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "idle", version: "1" } } : { content: [] };
  if (id) process.stdout.write(JSON.stringify({ jsonrpc: "2.0", id: +id, result }) + "\\n");
})`;

const connect = async (name, command, args) => {
  const dir = fs.realpathSync(".") + "/" + name;
  fs.mkdirSync(dir);
  if (name !== "idle") execFileSync("cp", ["-r", "--no-preserve=mode", tree, dir + "/tree"]);
  const client = new Client({ name: "bench", version: "1" });
  // The reference sends a file twice in one answer, which the default buffer cannot hold.
  const options = { cwd: dir, env: process.env, stderr: "ignore", maxBufferSize: 64 * MiB };
  await client.connect(new StdioClientTransport({ command, args: [...args, dir], ...options }));
  const time = async ([name, args, want]) => {
    const start = performance.now();
    const { isError, content: [{ text = "" } = {}] } = await client.callTool({ name, arguments: args });
    const took = performance.now() - start;
    assert(!isError && want.test(text), `${name}: ${text.slice(0, 500)}`);
    return { took, text };
  };
  return { client, dir, time };
};

const median = (runs) => runs.map((run) => run.took).sort((a, b) => a - b)[runs.length >> 1];

(async () => {
  const ours = await connect("ours", guardfs, ["mcp", "-C"]);
  const theirs = await connect("theirs", process.execPath, [reference]);
  const floor = await connect("idle", process.execPath, ["-e", idle]);
  execFileSync("sync", ["-f", "."]);
  console.log("| Call | Turns | guardfs, ms | Reference, ms | Speed-up | Client alone, ms | First call, ms | Result, bytes |\n|---|--:|--:|--:|--:|--:|--:|--:|");
  for (const row of rows.filter((row) => row.name.match(pick))) {
    for (const server of [ours, theirs]) fs.writeFileSync(server.dir + "/file.txt", row.content);
    await ours.time(["read", { path: "file.txt" }, /./]);
    const a = [], b = [], c = [];
    for (let turn = 0; turn < row.turns; turn++) {
      a.push(await ours.time(row.ours(turn)));
      b.push(await theirs.time(row.theirs(turn)));
      c.push(await floor.time([...row.ours(turn).slice(0, 2), /^$/]));
    }
    assert(fs.readFileSync(ours.dir + "/file.txt").equals(fs.readFileSync(theirs.dir + "/file.txt")));
    if (row.sameLines) assert.equal(a[0].text.trim().split("\n").length, b[0].text.split("\n").length);
    const cells = [row.name, row.turns, median(a).toFixed(2), median(b).toFixed(2), (median(b) / median(a)).toFixed(1) + "x",
      median(c).toFixed(2), `${a[0].took.toFixed(1)} / ${b[0].took.toFixed(1)}`, `${a[0].text.length} / ${b[0].text.length}`];
    console.log(`| ${cells.join(" | ")} |`);
  }
  await Promise.all([ours, theirs, floor].map((server) => server.client.close()));
})();
