// Puts as much of ClickHouse's HTTP interface as oprof uses before chdb, which is a current
// ClickHouse as a library. The SQL reaches it unchanged. It prints its URL.
// usage: node chdb-server.js DIRECTORY     (which has node_modules/chdb)
const fs = require("node:fs");
const http = require("node:http");
const zlib = require("node:zlib");

const directory = process.argv[2];
const session = new (require(`${directory}/node_modules/chdb`).Session)(`${directory}/data`);
const file = `${directory}/body`;

/** @param {string} sql @returns {Promise<Uint8Array>} */
async function run(sql) {
  const format = sql.endsWith(" FORMAT Native") ? "Native" : "TSV";
  return (await session.queryAsync(sql, { format })).bytes();
}

/** @param {http.IncomingMessage} request @param {Buffer} body @returns {Promise<Uint8Array>} */
async function answer(request, body) {
  const parameters = new URL(request.url, "http://127.0.0.1").searchParams;
  const sql = parameters.get("query") ?? body.toString();
  const settings = [...parameters].filter(([name]) => !/^(query$|wait_end_of_query$|_)/.test(name));
  for (const [name, value] of settings) await run(`SET ${name} = ${value}`);
  if (request.headers["content-encoding"] === "gzip") {
    fs.writeFileSync(file, zlib.gunzipSync(body));
    return run(sql.replace(" FORMAT ", ` FROM INFILE '${file}' FORMAT `));
  }
  const type = request.headers["content-type"] ?? "";
  if (!type.startsWith("multipart/")) return run(sql);
  // A server makes a temporary table of each file.
  for (const [name, part] of await new Response(body, { headers: { "content-type": type } }).formData()) {
    fs.writeFileSync(file, Buffer.from(await part.arrayBuffer()));
    await run(`DROP TEMPORARY TABLE IF EXISTS ${name}`);
    await run(`CREATE TEMPORARY TABLE ${name} (${parameters.get(`${name}_structure`)})`);
    await run(`INSERT INTO ${name} FROM INFILE '${file}' FORMAT ${parameters.get(`${name}_format`)}`);
  }
  return run(sql);
}

let queue = Promise.resolve();
const server = http.createServer((request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    queue = queue
      .then(() => answer(request, Buffer.concat(chunks)))
      .then(
        (bytes) => response.end(bytes),
        (error) => response.writeHead(500).end(error.message),
      );
  });
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
