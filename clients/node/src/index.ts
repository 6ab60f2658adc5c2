/// <reference lib="esnext.disposable" preserve="true" />
// Throwaway Kubernetes clusters for tests.

import { resolve } from "node:path";
import { Cluster } from "./cluster.js";
import { hold } from "./program.js";

export type { Duration, Fault, History, Revision, Rule } from "./lab.js";
export { KelsonError } from "./program.js";
export type { Cluster };

export interface Options {
  /** Files and folders of manifests that the cluster starts with. */
  apply?: string[];
  /** Flags of `kelson hold`. */
  flags?: string[];
  /** Such as `"1.35"`. */
  kubernetesVersion?: string;
}

/** The clusters that tests get forks of, by their flags. */
const originals = new Map<string, Promise<Cluster>>();

/** A cluster of the caller's own. Calls with the same options load the manifests only once. */
export async function startCluster(options: Options = {}): Promise<Cluster> {
  const { apply = [], flags = [], kubernetesVersion, ...unknown } = options;
  if (Object.keys(unknown).length) throw new TypeError(`startCluster has no option ${Object.keys(unknown)[0]}`);
  const version = kubernetesVersion ? [`--kubernetes-version=${kubernetesVersion}`] : [];
  const words = [...apply.map((path) => `--apply=${resolve(path)}`), ...flags, ...version];
  const key = JSON.stringify(words);
  const original = originals.get(key) ?? hold(words).then((it) => new Cluster(it, it.folder, async () => {}));
  originals.set(key, original);
  return (await original).fork();
}
