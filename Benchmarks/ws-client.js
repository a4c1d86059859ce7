#!/usr/bin/env node
// The WebSocket works with Node's `ws`. It takes the same arguments and prints the same figures as the other contenders.
const [work, url, ...numbers] = process.argv.slice(2);
if (!['ws-echo', 'ws-stream', 'ws-bulk'].includes(work)) process.exit(3);
const WebSocket = require('/usr/share/nodejs/ws');
const { once } = require('events');
const [count, concurrency, bytes] = numbers.map(Number);
const message = work === 'ws-bulk' ? Buffer.alloc(bytes, 1) : 'x'.repeat(bytes);
const [socketCount, inFlight] = work === 'ws-echo' ? [concurrency, 1] : [1, concurrency];

// Keeps `inFlight` messages on their way, until `total` have come back.
function exchange(socket, total) {
  return new Promise((resolve) => {
    const starts = new Float64Array(total), latencies = [];
    let sent = 0;
    const send = () => { starts[sent++] = performance.now(); socket.send(message); };
    socket.removeAllListeners('message').on('message', (data, isBinary) => {
      if ((isBinary ? data : data.toString()).length !== bytes) throw new Error('wrong length');
      latencies.push((performance.now() - starts[latencies.length]) * 1e3);
      if (sent < total) send();
      if (latencies.length === total) resolve(latencies);
    });
    while (sent < Math.min(inFlight, total)) send();
  });
}

(async () => {
  const sockets = Array.from({ length: socketCount }, () => new WebSocket(url.replace('http', 'ws')));
  await Promise.all(sockets.map((socket) => once(socket, 'open')));
  const run = (total) => Promise.all(sockets.map((socket) => exchange(socket, Math.max(1, Math.floor(total / socketCount)))));
  const peak = () => process.resourceUsage().maxRSS / 1024;
  await run(count / 10);
  const [startPeak, startCPU, start] = [peak(), process.cpuUsage(), performance.now()];
  const results = await run(count);
  const [seconds, cpu, endPeak] = [(performance.now() - start) / 1e3, process.cpuUsage(startCPU), peak()];
  const sorted = Float64Array.from(results.flat()).sort(), total = sorted.length;
  const units = work === 'ws-bulk' ? (total * bytes) / 2 ** 20 : total;
  console.log(units / seconds, (cpu.user + cpu.system) / total, sorted[total >> 1], sorted[Math.floor(total * 0.99)], endPeak, endPeak - startPeak);
  process.exit(0);
})();
