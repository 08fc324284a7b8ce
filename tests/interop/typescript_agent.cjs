// An agent on the official TypeScript client. Its argument is JSON: a command to start, or a URL and a token.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main({ command, url, token }) {
  const headers = { Authorization: `Bearer ${token}` };
  const transport = url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
    : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env });
  const client = new Client({ name: "typescript-agent", version: "1" });
  await client.connect(transport);
  const call = (name, given) => client.callTool({ name, arguments: given });
  const text = async (name, given) => (await call(name, given)).content[0].text;

  const image = '{"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}';
  const seen = {
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    found: await text("discover-tools", { query: "bump" }),
    api: await text("get-tool-apis", { toolNames: ["mock.bump"] }),
    failed: await call("execute-code", { code: "1 / 0" }),
    pictured: await call("execute-code", { code: `await mock.reply(result={"content": [${image}]})` }),
    held: JSON.parse(await text("execute-code", { code: "await mock.bump(n=1)" })),
  };
  seen.ended = JSON.parse(await text("get-run", { runId: seen.held.runId, waitSeconds: 50 }));
  await client.close();
  console.log(JSON.stringify(seen));
}

main(JSON.parse(process.argv[2]));
