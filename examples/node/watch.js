// Sends pictures as one camera's frames. Prints a line of JSON for each sign that is passed, and
// whenever the limit or the camera's health changes.

import { readFile } from "node:fs/promises";
import { parseArgs } from "node:util";

import grpc from "@grpc/grpc-js";

import { watchCamera } from "./camera.js";

const USAGE = `node watch.js --camera NAME [--server HOST:PORT] [--tls] [--country DE] [--rate 30]
  [--start 2025-06-01T12:00:00Z] [--gps FILE] PICTURE...
The GPS file's lines are: seconds from the first picture,latitude,longitude
A server's token is read from SIGNSIGHT_TOKEN.`;

async function readFixes(file) {
  const lines = (await readFile(file, "utf8")).trim().split(/\s*\n\s*/);
  const fixes = lines.map((line) => {
    const [seconds, latitude, longitude] = line.split(",").map(parseFloat);
    if (![seconds, latitude, longitude].every(Number.isFinite)) {
      throw new Error(`${file}: not seconds,latitude,longitude: ${JSON.stringify(line)}`);
    }
    return { timeUs: Math.round(seconds * 1e6), position: { latitude, longitude } };
  });
  return fixes.sort((one, other) => one.timeUs - other.timeUs);
}

async function* requests(pictures, rate, fixes) {
  for (const [number, path] of pictures.entries()) {
    const timeUs = Math.round((number / rate) * 1e6);
    // Ahead of the frames, since a sign is placed by the fixes on both sides of it.
    while (fixes.length && fixes[0].timeUs <= timeUs + 6e6) yield { fix: fixes.shift() };
    yield { frame: { timeUs, picture: await readFile(path) } };
  }
}

async function main() {
  const { values, positionals: pictures } = parseArgs({
    allowPositionals: true,
    options: {
      server: { type: "string", default: "localhost:50051" },
      tls: { type: "boolean" },
      camera: { type: "string" },
      country: { type: "string" },
      rate: { type: "string", default: "30" },
      start: { type: "string" },
      gps: { type: "string" },
    },
  });
  const epochUs = values.start === undefined ? undefined : Date.parse(values.start) * 1e3;
  if (!values.camera || !pictures.length || !(values.rate > 0) || Number.isNaN(epochUs)) {
    throw new Error(USAGE);
  }
  const fixes = values.gps ? await readFixes(values.gps) : [];
  const replies = watchCamera(
    values.server,
    { camera: values.camera, country: values.country, epochUs },
    requests(pictures, Number(values.rate), fixes),
    {
      token: process.env.SIGNSIGHT_TOKEN,
      credentials: values.tls ? grpc.credentials.createSsl() : undefined,
    },
  );
  let shown;
  for await (const { frame, events, limit, health } of replies) {
    for (const sign of events) {
      if (sign.state === "SIGN_STATE_PASSED") console.log(JSON.stringify({ sign }));
    }
    if (frame?.error) {
      console.error(`the frame at ${(frame.timeUs ?? 0) / 1e6} s: ${frame.error.message}`);
      process.exitCode = 1;
    }
    const status = JSON.stringify({ limit: limit ?? null, health });
    if (frame && status !== shown) console.log((shown = status));
  }
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
