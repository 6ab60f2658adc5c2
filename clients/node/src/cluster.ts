// One cluster, and the routes of its test lab.

import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import type { Duration, Fault, History, Rule } from "./lab.js";
import { type Described, KelsonError, run } from "./program.js";

/** A cluster that keeps no data. Get one from `startCluster` or from `fork`. */
export class Cluster {
  /** The URL of the API. */
  readonly server: string;
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  readonly #described: Described;
  readonly #folder: string;
  readonly #end: () => Promise<unknown>;

  /** @internal */
  constructor(described: Described, folder: string, end: () => Promise<unknown>) {
    this.#described = described;
    this.#folder = mkdtempSync(join(folder, "cluster-"));
    this.#end = end;
    this.server = described.server;
    this.kubeconfig = join(this.#folder, "kubeconfig");
    writeFileSync(this.kubeconfig, described.kubeconfig, { mode: 0o600 });
  }

  /** Ends the cluster and its forks. A second call does nothing. */
  async stop(): Promise<void> {
    // The folder of a fork is within its parent's, and so is gone if that has ended.
    if (existsSync(this.#folder)) {
      rmSync(this.#folder, { recursive: true });
      await this.#end();
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  /** An independent copy, with the same objects and time. */
  async fork(): Promise<Cluster> {
    const described = await this.#call<Described & { name: string }>("POST", "forks");
    return new Cluster(described, this.#folder, () => this.#call("DELETE", `forks/${described.name}`));
  }

  /** Applies objects, and the files and folders at these paths. Definitions go before their uses. */
  async apply(...manifests: (string | object)[]): Promise<void> {
    const objects = manifests.filter((it) => typeof it !== "string");
    const paths = manifests.filter((it) => typeof it === "string").map((path) => resolve(path));
    const words = ["apply", `--kubeconfig=${this.kubeconfig}`, ...paths, ...(objects.length ? ["-"] : [])];
    await run(words, JSON.stringify(objects));
  }

  /** Waits until the controllers have nothing to do, and no client has written for `quiet`, by default a second. */
  async settle({ timeout, quiet }: { timeout?: Duration; quiet?: Duration } = {}): Promise<void> {
    const asked = { timeout: text(timeout), quiet: text(quiet) };
    const { settled, ...why } = await this.#call<{ settled: boolean }>("POST", "settle", asked);
    if (!settled) throw new KelsonError(`the cluster has not settled: ${JSON.stringify(why, null, 2)}`);
  }

  /** The cluster's time. */
  async now(): Promise<Date> {
    return new Date((await this.#call<{ now: string }>("GET", "clock")).now);
  }

  /** Fires all that falls due in that time, in order, and returns the new time. */
  async advanceClock(duration: Duration): Promise<Date> {
    return new Date((await this.#call<{ now: string }>("POST", "clock/advance", { duration: text(duration) })).now);
  }

  addFault(fault: Fault): Promise<Rule> {
    return this.#call("POST", "faults", fault);
  }

  async faults(): Promise<Rule[]> {
    return (await this.#call<{ items: Rule[] }>("GET", "faults")).items;
  }

  async clearFaults(): Promise<void> {
    await this.#call("DELETE", "faults");
  }

  /** What has happened to an object. */
  history(resource: string, name: string, { namespace = "default", showSecrets = false } = {}): Promise<History> {
    const query = new URLSearchParams({ resource, name, namespace, showSecrets: String(showSecrets) });
    return this.#call("GET", `history?${query}`);
  }

  /** What is not ready and why, as `kelson status` prints it. It is empty if all is well. */
  report(): Promise<string> {
    return run(["status", `--kubeconfig=${this.kubeconfig}`]);
  }

  async #call<T>(method: string, route: string, body?: object): Promise<T> {
    if (!existsSync(this.#folder)) throw new KelsonError("the cluster has stopped");
    const { certificateAuthority: ca, clientCertificate: cert, clientKey: key } = this.#described;
    // The global agent may lead through a proxy.
    const options = { method, ca, cert, key, agent: false, headers: { "Content-Type": "application/json" } };
    const response = await new Promise<IncomingMessage>((answered, failed) => {
      request(`${this.server}/kelson/${route}`, options, answered)
        .on("error", (error) => failed(new KelsonError(`cannot reach the cluster at ${this.server}: ${error.message}`)))
        .end(body && JSON.stringify(body));
    });
    const answer = await json(response);
    if ((response.statusCode ?? 0) >= 300) throw new KelsonError((answer as { message: string }).message);
    return answer as T;
  }
}

function text(duration?: Duration): string | undefined {
  return typeof duration === "number" ? `${duration.toFixed(3)}ms` : duration;
}
