// Run against a server by tests/page/test_typescript.py, which puts its address in.

import { connect, NextpointError, row } from "nextpoint-client";

const client = connect("http://127.0.0.1:0");

function same(found: unknown, wanted: unknown): void {
  const [a, b] = [JSON.stringify(found), JSON.stringify(wanted)];
  if (a !== b) throw new Error(`expected ${b}, got ${a}`);
}

async function refusal(call: Promise<unknown>): Promise<string> {
  return call.then(
    () => "none",
    (error) => (error instanceof NextpointError ? error.code : String(error)),
  );
}

// A seed with more digits than a number keeps, bytes beyond ASCII, and NaN all survive.
const text = `{name: étang, seed: 18446744073709551615, inputs: {x: {min: 0, max: 1}},
  field: {response: z, length: 0.3, sd: 1, noise_sd: 0.1}}`;
const file = { name: "pond.yaml", content: new TextEncoder().encode(text) };
const { experiment } = await client.createExperiment(await client.readSpec({ file }));
const experimentId = experiment!.id;
same([experiment!.name, experiment!.spec!.seed], ["étang", "18446744073709551615"]);
const infinite = [row({ x: 0.5, z: Infinity })];
same(await refusal(client.tell({ experimentId, rows: infinite })), "invalid_argument");
same(await refusal(client.ask({ experimentId: "nothing" })), "not_found");
same(await refusal(client.watchExperiment({ experimentId: "nothing" }).next()), "not_found");

// A reply is lost on its way back. The call is sent again, and counts once.
const watch = client.watchExperiment({ experimentId });
same((await watch.next()).value.revision, 0);
const realFetch = globalThis.fetch;
let calls = 0;
globalThis.fetch = async (...given) => {
  const reply = await realFetch(...given);
  if (!calls++) throw new TypeError("the connection was lost");
  return reply;
};
const { receipt } = await client.tell({ experimentId, rows: [row({ x: 0.5, z: 1 })] });
same([calls, receipt!.observations], [2, [1]]);
const { observations } = await client.listObservations({ experimentId });
same(observations.map((each) => each.row!.cells.z), [{ number: 1 }]);
for await (const { events } of watch) {
  if (!events.length) continue;
  same(events.map((event) => [event.revision, event.kind]), [[1, "told"]]);
  break;
}

// JSON has "NaN" as text: here, where a point may not go.
await client.ask({ experimentId, options: { count: 1 } });
await client.narrowInput({ experimentId, input: "x", range: { max: 0.5 } });
const { plots } = await client.getPlots({ experimentId, kinds: ["PLOT_KIND_UTILITY"] });
const utility = plots[0]!.series.find((series) => series.style === "utility")!;
same(utility.y.some((value) => Number.isNaN(value)), true);

// No token leaves in the clear. Nothing is sent to that address.
globalThis.fetch = () => Promise.reject(new Error("it was sent"));
const far = connect("http://far.invalid", { token: "secret" });
same(await refusal(far.getCaller({})), "invalid_argument");

export function refusedByTheCompiler(): void {
  // @ts-expect-error: a misspelt field
  client.ask({ experimentID: "" });
  // @ts-expect-error: text for a number
  client.ask({ options: { count: "3" } });
}

console.log("passed");
