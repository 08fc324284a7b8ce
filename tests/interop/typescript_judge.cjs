// Reads pairs of a schema's name and a frame, and prints whether the official SDK's schemas take each frame.
const types = require("@modelcontextprotocol/sdk/types.js");

const takes = ([name, frame]) =>
  types.JSONRPCMessageSchema.safeParse(frame).success &&
  types[`${name}Schema`].safeParse("result" in frame ? frame.result : frame).success;

console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0, "utf8")).map(takes)));
