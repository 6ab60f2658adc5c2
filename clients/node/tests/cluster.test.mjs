import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { CoreV1Api, KubeConfig } from "@kubernetes/client-node";
import { KelsonError, startCluster } from "kelson-cluster";

async function start(t, options) {
  const cluster = await startCluster(options);
  t.after(() => cluster.stop());
  const config = new KubeConfig();
  config.loadFromFile(cluster.kubeconfig);
  return [cluster, config.makeApiClient(CoreV1Api)];
}

const configMap = (data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data });

describe("each test makes the same namespace", { concurrency: 4 }, () => {
  for (let number = 0; number < 20; number++) {
    test(String(number), async (t) => {
      const [, core] = await start(t);
      assert.equal((await core.createNamespace({ body: { metadata: { name: "shop" } } })).status.phase, "Active");
    });
  }
});

test("manifests are loaded once, and changes are recorded", async (t) => {
  writeFileSync("a.json", JSON.stringify(configMap({ k: "one" })));
  const options = { apply: ["a.json"], kubernetesVersion: "1.35" };
  const [[cluster, core], [, other]] = await Promise.all([start(t, options), start(t, options)]);
  await cluster.apply(configMap({ k: "é" }));
  const [own, others] = await Promise.all(
    [core, other].map((it) => it.readNamespacedConfigMap({ namespace: "default", name: "a" })),
  );
  assert.deepEqual([own.metadata.uid, own.data.k, others.data.k], [others.metadata.uid, "é", "one"]);
  assert.match((await cluster.history("configmap", "a")).revisions[0].diff, /é/);
  await assert.rejects(cluster.apply("missing.yaml"), /missing\.yaml/);
});

test("the clock moves, and a fault fires", async (t) => {
  const [cluster, core] = await start(t);
  const before = await cluster.now();
  assert.ok((await cluster.advanceClock(86_400_000)) - before >= 86_400_000);
  await cluster.addFault({ verbs: ["list"], resource: "secrets", status: 403 });
  await assert.rejects(core.listNamespacedSecret({ namespace: "default" }), { code: 403 });
  assert.equal((await cluster.faults())[0].fired, 1);
  await cluster.clearFaults();
  await cluster.settle({ quiet: 0 });
  assert.match(await cluster.report(), /secrets/);
  await cluster.stop();
  await assert.rejects(cluster.now(), /has stopped/);
});

test("a mistake is named", async () => {
  const isNamed = (error) => error instanceof KelsonError && error.message.includes("--no-such-flag");
  await assert.rejects(startCluster({ flags: ["--no-such-flag"] }), isNamed);
  await assert.rejects(startCluster({ version: "1.35" }), /no option version/);
});

test("the command passes on the exit code", () => {
  assert.throws(() => execFileSync("node_modules/.bin/kelson", ["run", "--", "sh", "-c", "exit 7"]), { status: 7 });
});

test("a killed process leaves no server", { timeout: 120_000 }, async () => {
  const script = `console.log((await (await import("kelson-cluster")).startCluster()).kubeconfig); process.stdin.resume()`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", script]);
  const kubeconfig = String((await once(child.stdout, "data"))[0]).trim();
  assert.ok(existsSync(kubeconfig));
  child.kill("SIGKILL");
  // The server removes its files as it ends.
  while (existsSync(kubeconfig)) await setTimeout(50);
});
