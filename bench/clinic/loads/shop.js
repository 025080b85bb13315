// A Node server on port argv[2], for the paths /backend/N, /compute/N and /log/N of shop.py.
const fs = require("fs");
const http = require("http");

const waits = fs.openSync(process.env.WAITS, "a");
const agent = new http.Agent({ keepAlive: true });
const now = () => Number(process.hrtime.bigint()) / 1e9;

// As many logging libraries do. Node would otherwise queue in memory what a full pipe refuses.
process.stderr._handle?.setBlocking(true);

function compute(milliseconds) {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < milliseconds * 1000) {
    let sum = 0;
    for (let n = 1; n < 100000; n++) sum += Math.sqrt(n);
    globalThis.lastSum = sum;
  }
}

function askBackend(milliseconds, done) {
  const port = process.env.BACKEND_PORT;
  let start;
  const request = http.get({ host: "127.0.0.1", port, path: `/${milliseconds}`, agent }, (reply) => {
    fs.writeSync(waits, `${start} ${now()}\n`);
    reply.resume().on("end", done);
  });
  request.on("socket", () => (start = now()));
}

function serve(request, response) {
  const [, action, milliseconds] = request.url.split("/");
  const respond = () => response.end("ok");
  if (action === "backend") return askBackend(milliseconds, respond);
  compute(milliseconds);
  if (action === "log") console.error("x".repeat(4000));
  respond();
}

http.createServer(serve).listen(process.argv[2], "127.0.0.1");
