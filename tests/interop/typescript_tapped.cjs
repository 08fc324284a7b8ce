// An official TypeScript client that uses a server. Its argument is JSON: a command or a URL, and which package to use.
const { command, url, sse, generation, tool, given } = JSON.parse(process.argv[2]);

// The `sdk` package speaks only the older generation. Its successor, `client`, speaks both.
const parts = generation
  ? { ...require("@modelcontextprotocol/client"), ...require("@modelcontextprotocol/client/stdio") }
  : Object.assign(
      {},
      ...["index", "stdio", "streamableHttp", "sse"].map((name) => require(`@modelcontextprotocol/sdk/client/${name}.js`)),
    );

async function main() {
  const transport = url
    ? new (sse ? parts.SSEClientTransport : parts.StreamableHTTPClientTransport)(new URL(url))
    : new parts.StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env });
  const options = generation ? { versionNegotiation: { mode: generation } } : {};
  const client = new parts.Client({ name: "typescript-client", version: "1" }, options);
  await client.connect(transport);
  const { tools } = await client.listTools();
  const result = await client.callTool({ name: tool, arguments: given });
  await client.close();
  console.log(JSON.stringify({ tools: tools.length, text: result.content[0].text }));
}

main();
