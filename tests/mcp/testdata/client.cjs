// Connects the official client to the server that the arguments start. For each
// line of input, {"name", "arguments"} or {"list": true}, it prints the result.
const { createInterface } = require("node:readline");
const { execFile } = require("node:child_process");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
const text = (isError, text) => ({ isError, content: [{ type: "text", text }] });

// The client trims the environment. Inside a run the server must cope with that.
const env = process.env.GUARDFS_SESSION ? { GUARDFS_TEST_WORLD: process.env.GUARDFS_TEST_WORLD } : process.env;

const answer = (request) => {
  if (request.list) return client.listTools();
  if (request.name !== "sh") return client.callTool(request);
  // An agent's shell tool: a sibling of the server.
  return new Promise((done) =>
    execFile("bash", ["-ec", request.arguments.script], (error, out, err) => done(text(!!error, out + err))));
};

(async () => {
  await client.connect(new StdioClientTransport({ command, args, env }));
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await answer(JSON.parse(line)).catch((error) => text(true, error.message))));
  }
  await client.close();
})();
