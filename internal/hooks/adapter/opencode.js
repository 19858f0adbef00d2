// The plugin that OpenCode loads. It passes each moment to `guardfs hook opencode`,
// and the reply to the model. guardfs defines SETTINGS above this line.
import { spawn } from "node:child_process";

/**
 * @typedef {object} Payload
 * @property {"start" | "prompt" | "before" | "after" | "end"} event
 * @property {string} [session]
 * @property {boolean} [resumed] the session began in an earlier run
 * @property {string} [tool]
 * @property {string} [call]
 * @property {object} [args] the tool's input
 * @property {string} [output] its result, as the model gets it
 * @property {boolean} [failed]
 * @property {boolean} [attached] the result is an image or a PDF
 * @property {string[]} [loaded] instruction files that came with the result
 * @property {string[]} [texts] what OpenCode itself has put in a prompt
 *
 * @typedef {{decision?: "deny", reason?: string}} Reply
 * @typedef {{tool: string, sessionID: string, callID: string, args?: object}} Call
 * @typedef {{id: string, type: string, text?: string, synthetic?: boolean}} Part
 * @typedef {Call & {state?: {status: string, error?: string}}} ToolPart
 */

/** @type {{command: string[], timeout: number, marker: string, unset?: string[]}} */
const { command, timeout, marker, unset = [] } = SETTINGS;
const tools = new Set(["read", "write", "edit", "apply_patch", "patch", "bash"]);

/**
 * Runs the hook. Any failure is an empty reply.
 * @param {object} payload
 * @returns {Promise<Reply>}
 */
function run(payload) {
  return new Promise((resolve, reject) => {
    const hook = spawn(command[0], command.slice(1), { stdio: ["pipe", "pipe", "ignore"], timeout, killSignal: "SIGKILL" });
    let text = "";
    hook.on("error", reject).on("close", () => resolve(text));
    hook.stdout.setEncoding("utf8").on("data", (chunk) => (text += chunk));
    hook.stdin.on("error", reject).end(JSON.stringify(payload));
  })
    .then((text) => JSON.parse(text || "{}"))
    .catch(() => ({}));
}

/** @param {{directory: string}} project */
export const guardfs = async ({ directory }) => {
  for (const name of unset) delete process.env[name];
  /** @type {Set<string>} the sessions of sub-agents */
  const children = new Set();
  /** @type {Set<string>} the sessions that have asked the model in this run */
  const begun = new Set();
  /** @type {Set<string>} the calls that have begun and not ended */
  const open = new Set();
  /** @type {Map<string, string>} each session's last system prompt */
  const instructions = new Map();
  /** @type {Map<string, string>} notices that had no result to go with */
  const waiting = new Map();
  /** @type {Map<string, string>} failed calls' errors with their notices, which OpenCode does not store */
  const errors = new Map();
  /** @type {Promise<unknown>} OpenCode does not wait for a report of an event, so the next one does */
  let reported = Promise.resolve();

  /** @type {(payload: Payload) => Promise<Reply>} */
  const send = (payload) => reported.then(() => run({ ...payload, directory, child: children.has(payload.session) }));
  /** @type {(call: Call) => Partial<Payload>} */
  const about = ({ tool, sessionID, callID, args }) => ({ tool, session: sessionID, call: callID, args });
  /** @type {(call: Call) => string} */
  const key = ({ sessionID, callID }) => `${sessionID} ${callID}`;
  /** @type {(payload: Payload) => Promise<string>} sends, and returns all that the session is yet to be told */
  const notices = async (payload) => {
    const { reason } = await send(payload);
    const text = [waiting.get(payload.session), reason].filter(Boolean).join("\n");
    waiting.delete(payload.session);
    return text;
  };
  /** @type {(part?: ToolPart) => boolean} */
  const hasFailed = (part) => part?.state?.status === "error";
  /** @type {(part: ToolPart) => void} no hook follows a tool that fails */
  const reportFailure = (part) => {
    if (!open.delete(key(part))) return;
    reported = notices({ event: "after", ...about(part), failed: true }).then((text) => waiting.set(part.sessionID, text));
  };

  await send({ event: "start" });
  return {
    /** @type {(input: {sessionID?: string}, output: {system: string[]}) => Promise<void>} */
    "experimental.chat.system.transform": async ({ sessionID: session }, { system }) => {
      const text = system.join("\n");
      if (!session || instructions.get(session) === text) return;
      instructions.set(session, text);
      await send({ event: "start", session, texts: system });
    },
    /** @type {(input: object, output: {messages: {info: {role: string, sessionID: string}, parts: ToolPart[]}[]}) => Promise<void>} */
    "experimental.chat.messages.transform": async (_, { messages }) => {
      const session = messages.at(-1)?.info.sessionID;
      if (session && !begun.has(session)) {
        begun.add(session);
        if (messages.some(({ info }) => info.role === "assistant")) await send({ event: "start", session, resumed: true });
      }
      const failed = messages.flatMap(({ parts }) => parts).filter(hasFailed);
      failed.forEach(reportFailure);
      await reported;
      const last = failed.at(-1);
      if (last && waiting.get(last.sessionID)) {
        errors.set(key(last), `${errors.get(key(last)) ?? last.state.error}\n\n${waiting.get(last.sessionID)}`);
        waiting.delete(last.sessionID);
      }
      for (const part of failed) part.state.error = errors.get(key(part)) ?? part.state.error;
    },
    /** @type {(input: {sessionID: string}, output: {message: {id: string}, parts: Part[]}) => Promise<void>} */
    "chat.message": async ({ sessionID: session }, { message, parts }) => {
      const text = await notices({ event: "prompt", session, texts: parts.filter((part) => part.synthetic).map((part) => part.text) });
      if (!text || parts.length === 0) return;
      parts.push({ id: `${parts.at(-1).id}g`, sessionID: session, messageID: message.id, type: "text", synthetic: true, text });
    },
    /** @type {(call: Call, output: {args: object}) => Promise<void>} */
    "tool.execute.before": async (call, { args }) => {
      if (!tools.has(call.tool)) return;
      const reply = await send({ event: "before", ...about(call), args });
      if (reply.decision === "deny") throw new Error(reply.reason);
      open.add(key(call));
    },
    /** @type {(call: Call, result?: {output: string, attachments?: object[], metadata?: {loaded?: string[]}}) => Promise<void>} */
    "tool.execute.after": async (call, result) => {
      if (!result || !open.delete(key(call))) return;
      const { output, attachments, metadata } = result;
      const text = await notices({ event: "after", ...about(call), output, attached: attachments?.length > 0, loaded: metadata?.loaded });
      if (text) result.output += `\n\n${text}`;
    },
    /** @type {(input: {sessionID?: string}, output: {env: Record<string, string>}) => Promise<void>} */
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env[marker] = sessionID;
    },
    /** @type {(input: {event: {type: string, properties?: {info?: {id: string, parentID?: string}, sessionID?: string, part?: ToolPart}}}) => Promise<void>} */
    event: async ({ event: { type, properties: { info, sessionID, part } = {} } }) => {
      if (type.startsWith("session.") && info?.parentID) {
        children.add(info.id);
      } else if (type === "session.idle" && children.has(sessionID)) {
        instructions.delete(sessionID);
        reported = send({ event: "end", session: sessionID });
      } else if (hasFailed(part)) {
        reportFailure(part);
      }
    },
  };
};
