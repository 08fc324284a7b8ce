// Lists a stdio server's tools and calls `it`, on the official client. Prints why that failed, and what else it reported.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { LoggingMessageNotificationSchema } = require("@modelcontextprotocol/sdk/types.js");

async function main([command, ...args]) {
  const client = new Client({ name: "typescript-caller", version: "1" });
  const seen = { failure: null, reported: [] };
  client.onerror = (error) => seen.reported.push(error.message);
  client.setNotificationHandler(LoggingMessageNotificationSchema, () => {});
  // A frame that it cannot read is dropped, so the failure is then a timeout.
  const options = { timeout: 3000 };
  try {
    await client.connect(new StdioClientTransport({ command, args }), options);
    await client.listTools({}, options);
    await client.callTool({ name: "it", arguments: {} }, undefined, options);
  } catch (error) {
    seen.failure = error.message;
  }
  await client.close();
  console.log(JSON.stringify(seen));
}

main(process.argv.slice(2));
