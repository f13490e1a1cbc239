// Runs a WebAssembly program in V8: `node run.js PROGRAM ARGUMENT...`.
const { WASI } = require("node:wasi");
const args = process.argv.slice(2);
const program = new WebAssembly.Module(require("node:fs").readFileSync(args[0]));
const wasi = new WASI({ version: "preview1", args, preopens: { ".": "." } });
// The C library lacks some functions, such as `system`, which the workloads link but never call.
const missing = (name) => () => { throw new Error(`${name} is missing`); };
const tags = { __c_longjmp: new WebAssembly.Tag({ parameters: ["i32"] }) };
const env = new Proxy(tags, { get: (_, name) => tags[name] ?? missing(name) });
const instance = new WebAssembly.Instance(program, { ...wasi.getImportObject(), env });
if (instance.exports._start) {
  process.exitCode = wasi.start(instance);
} else {
  // Rust's wasm32-unknown-unknown has no arguments and no output.
  const checksum = instance.exports.run(args[1] == "train", Number(args[2]));
  console.log(`checksum ${BigInt.asUintN(64, checksum).toString(16).padStart(16, "0")}`);
}
