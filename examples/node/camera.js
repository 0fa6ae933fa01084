// WatchCamera as an async generator that carries on when a server is lost.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const PROTO = new URL("../../proto/signsight_proto/v1/detection.proto", import.meta.url);
const definition = loadSync(fileURLToPath(PROTO), { longs: Number, enums: String, arrays: true });
const { DetectionService } = grpc.loadPackageDefinition(definition).signsight.v1;

const { UNAVAILABLE, INTERNAL, UNKNOWN, CANCELLED } = grpc.status;
const SERVER_LOST = [UNAVAILABLE, INTERNAL, UNKNOWN, CANCELLED]; // a proxy may say any of these
const CHANNEL = {
  "grpc.keepalive_time_ms": 30_000,
  "grpc.max_receive_message_length": -1,
  "grpc.use_local_subchannel_pool": 1, // so that each call dials afresh
};

/**
 * Yields each WatchCameraResponse. Across a lost server, no frame or event is missed or repeated.
 *
 * `requests` is an iterable, or an async one, of `{ frame }` and `{ fix }` in order of time. Frames
 * are pictures: to resume video packets, keep them from the last key frame on.
 */
export async function* watchCamera(address, settings, requests, options = {}) {
  const { token, credentials = grpc.credentials.createInsecure(), patienceMs = 30_000 } = options;
  const metadata = new grpc.Metadata();
  if (token) metadata.set("authorization", `Bearer ${token}`);
  const backlog = new Backlog(requests);
  let resumeToken, lastHeard = Date.now(), answeredUs = -Infinity;

  for (let waitMs = 100; ; waitMs = Math.min(2 * waitMs, 5000)) {
    const client = new DetectionService(address, credentials, CHANNEL);
    const call = client.watchCamera(metadata);
    const ended = new AbortController();
    let sourceError, resentUs = answeredUs;
    call.on("error", () => {}); // the loop below reports it, unless it was left first
    call.write({ settings: { ...settings, resumeToken } });
    backlog.send(call, ended.signal).catch((error) => {
      if (ended.signal.aborted || error.metadata) return;
      sourceError = error;
      call.cancel();
    });
    try {
      for await (const reply of call) {
        [lastHeard, waitMs] = [Date.now(), 100];
        const timeUs = reply.frame?.timeUs ?? 0;
        if (reply.resumeToken) {
          resumeToken = reply.resumeToken;
          backlog.forgetUpTo(timeUs);
        }
        if (!reply.frame) return yield reply;
        backlog.forgetUpTo(timeUs - 10e6); // frames that cannot be read bring no token
        // A frame since the last token is answered again, and had no events the first time.
        if (timeUs > resentUs || reply.events.length) yield reply;
        if (timeUs > resentUs) resentUs = -Infinity;
        answeredUs = Math.max(answeredUs, timeUs);
      }
    } catch (error) {
      if (sourceError) throw sourceError;
      const has = (trailer) => error.metadata?.get(trailer).length > 0;
      if (has("signsight-bad-resume-token")) resumeToken = undefined;
      else if (!SERVER_LOST.includes(error.code) && !has("signsight-later")) throw error;
      if (Date.now() - lastHeard > patienceMs && !has("signsight-later")) throw error;
    } finally {
      ended.abort();
      call.cancel();
      client.close();
    }
    await sleep(waitMs * (0.5 + Math.random()));
  }
}

/** The requests that no resume token covers yet, and those still to come. */
class Backlog {
  #kept = [];
  #source;
  #reading;

  constructor(requests) {
    this.#source = (async function* () { yield* requests; })();
  }

  forgetUpTo(timeUs) {
    this.#kept = this.#kept.filter((request) => (request.frame ?? request.fix).timeUs > timeUs);
  }

  async send(call, signal) {
    let isRoom = true;
    for (const request of this.#kept) isRoom = call.write(request);
    for (;;) {
      if (!isRoom) await once(call, "drain", { signal });
      // A read outlives the call that began it, so that its request goes to the next call.
      const { value, done } = await (this.#reading ??= this.#source.next());
      if (signal.aborted) return;
      this.#reading = undefined;
      if (done) return call.end();
      this.#kept.push(value);
      isRoom = call.write(value);
    }
  }
}
