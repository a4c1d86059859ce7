#!/usr/bin/env node
// The servers that nginx cannot be. usage: slow-server.js PORT LINK_PORT TARGET_PORT
//
// PORT serves /capped/SIZE, with ranges, at 8 MiB/s on each connection, and /stalling, where 3 % of answers take 600 ms.
// LINK_PORT leads to TARGET_PORT over a round trip of 50 ms, with 512 KiB in flight on each connection.
const http = require('http'), net = require('net');
const [port, linkPort, targetPort] = process.argv.slice(2).map(Number);
const piece = Buffer.alloc(64 << 10), bytesPerMillisecond = (8 << 20) / 1000, oneWay = 25, window = 512 << 10;

function serveCapped(request, response, size) {
  const range = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? '');
  const first = Number(range?.[1] ?? 0), length = (range?.[2] ? Number(range[2]) + 1 : size) - first;
  if (range) response.setHeader('Content-Range', `bytes ${first}-${first + length - 1}/${size}`);
  response.writeHead(range ? 206 : 200, { 'Content-Length': length, 'Accept-Ranges': 'bytes', ETag: '"1"' });
  const start = performance.now();
  let sent = 0;
  const timer = setInterval(() => {
    while (sent < length && sent + piece.length <= (performance.now() - start) * bytesPerMillisecond) {
      response.write(piece.subarray(0, length - sent));
      sent += piece.length;
    }
    if (sent >= length) response.end();
  }, 2);
  response.on('close', () => clearInterval(timer));
}

let seed = 1;
function serveStalling(response) {
  response.setHeader('Content-Type', 'application/json');
  const answer = () => response.end(piece.subarray(0, 1024));
  seed = seed * 48271 % 2147483647;
  if (seed % 100 < 3) setTimeout(answer, 600); else answer();
}

function delay(from, to) {
  let inFlight = 0;
  from.setNoDelay();
  from.on('data', data => {
    if ((inFlight += data.length) >= window) from.pause();
    setTimeout(() => to.write(data, () => setTimeout(() => { if ((inFlight -= data.length) < window) from.resume(); }, oneWay)), oneWay);
  });
  from.on('close', () => setTimeout(() => to.end(), oneWay));
  from.on('error', () => to.destroy());
}

// The wait stands for TCP's handshake.
net.createServer({ pauseOnConnect: true }, client => setTimeout(() => {
  const target = net.connect(targetPort, '127.0.0.1');
  delay(client, target);
  delay(target, client);
  client.resume();
}, 2 * oneWay)).listen(linkPort, '127.0.0.1');

http.createServer((request, response) => {
  const [, kind, size] = request.url.split('/');
  if (kind === 'capped') serveCapped(request, response, Number(size)); else serveStalling(response);
}).listen(port, '127.0.0.1');
