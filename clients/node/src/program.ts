// Finding and running the kelson program.

import { execFile, spawn } from "node:child_process";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";

/** kelson refused something, or could not be reached. */
export class KelsonError extends Error {
  override name = "KelsonError";
}

/** How to reach a cluster, as `kelson hold` and the route for forks describe it. */
export interface Described {
  server: string;
  kubeconfig: string;
  certificateAuthority: string;
  clientCertificate: string;
  clientKey: string;
}

/** So much of the end of a server's log is kept, to say why it did not start. */
const LOG_CHARACTERS = 16_384;

export function program(): string {
  const packaged = `kelson-cluster-${process.platform}-${process.arch}`;
  try {
    return process.env.KELSON || createRequire(import.meta.url).resolve(`${packaged}/kelson`);
  } catch {
    throw new KelsonError(`there is no kelson: install the package ${packaged}, or set KELSON to the program's path`);
  }
}

export function run(words: string[], input = ""): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program(), words, { maxBuffer: Number.POSITIVE_INFINITY }, (error, stdout, stderr) =>
      error ? reject(new KelsonError(stderr.trim() || error.message)) : resolve(stdout),
    );
    // A command that fails early reads none of it, and its own error says why.
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** Starts `kelson hold`. It does not keep this process alive, and ends with it. */
export function hold(flags: string[]): Promise<Described & { folder: string }> {
  return new Promise((resolve, reject) => {
    const server = spawn(program(), ["hold", ...flags], { detached: true });
    let log = "";
    server.stderr.setEncoding("utf8").on("data", (text) => {
      log = (log + text).slice(-LOG_CHARACTERS);
    });
    server.on("error", (error) => reject(new KelsonError(`cannot run kelson: ${error.message}`)));
    server.on("close", (code) => reject(new KelsonError(log.trim() || `kelson exited with ${code}`)));
    createInterface(server.stdout).once("line", (line) => {
      server.unref();
      for (const pipe of server.stdio) (pipe as Socket).unref();
      resolve(JSON.parse(line));
    });
  });
}
