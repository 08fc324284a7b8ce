// The suite's servers listen on every interface. Loaded before it, this holds them to loopback.
const net = require("node:net");

const LOOPBACK = "127.0.0.1";
const listen = net.Server.prototype.listen;

net.Server.prototype.listen = function (...args) {
  const [first] = args;
  const callbacks = args.filter((argument) => typeof argument === "function");
  if (first !== null && typeof first === "object") {
    return listen.call(this, "port" in first ? { ...first, host: LOOPBACK } : first, ...callbacks);
  }
  if (typeof first === "string" && Number.isNaN(Number(first))) {
    return listen.apply(this, args);
  }
  // With a host, Node binds only after a look-up, and the suite asks for its port at once.
  this._listen2(LOOPBACK, Number(first) || 0, 4);
  callbacks.forEach((callback) => this.once("listening", callback));
  return this;
};
