// An agent on the official TypeScript client that answers questions. It runs one snippet, and prints what it saw.
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main({ command, url, token, mode, code }) {
  const headers = { Authorization: `Bearer ${token}` };
  const transport = url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
    : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env });
  const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
  const client = new Client({ name: "typescript-agent", version: "1" }, options);
  const seen = { asked: [], progress: [], errors: [] };
  client.onerror = (error) => seen.errors.push(error.message);
  client.setRequestHandler("elicitation/create", async ({ params }) => {
    seen.asked.push(params.message);
    const content = "interpretation" in params.requestedSchema.properties ? { interpretation: "snake" } : { name: "Ada" };
    return { action: "accept", content };
  });
  await client.connect(transport);
  await client.listTools();
  const onprogress = ({ progress }) => seen.progress.push(progress);
  const call = async (name, given) =>
    JSON.parse((await client.callTool({ name, arguments: given }, { onprogress })).content[0].text);

  seen.version = client.getNegotiatedProtocolVersion();
  seen.report = await call("execute-code", { code });
  while (["pending", "running"].includes(seen.report.status)) {
    seen.report = await call("get-run", { runId: seen.report.runId, waitSeconds: "45" });
  }
  console.log(JSON.stringify(seen));
  await client.close();
}

main(JSON.parse(process.argv[2]));
