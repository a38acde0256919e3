// Runs the official Kaitai Struct compiler, whose folder is the argument, on a batch of specs.
// In: a JSON list of {root, specs}, with the specs by id, and `plain` for a parser with no record of positions.
// Out: for each, {files} or {error}.
const compiler = require(process.argv[2]);
const print = process.stdout.write.bind(process.stdout);
console.log = console.error;

async function compile({ root, specs, plain }) {
  const importer = { importYaml: async (id) => specs[id] };
  try {
    return { files: await compiler.compile("python", specs[root], importer, !plain) };
  } catch (error) {
    return { error: String(error) };
  }
}

async function main() {
  const chunks = [];
  for await (const chunk of process.stdin) chunks.push(chunk);
  const results = [];
  for (const job of JSON.parse(Buffer.concat(chunks))) results.push(await compile(job));
  print(JSON.stringify(results));
}

main();
