// Usage: pnpm bench [--rounds 3] [--cores all|one|both] [--alone] [part of a row's name ...]
import { execFileSync } from "node:child_process";
import { parseArgs } from "node:util";
import { z } from "zod";
import { openArena } from "./arena.ts";
import { timeKernel } from "./kernel.ts";
import { type Entrant, featureRows, type Row, rows } from "./rows.ts";
import { play } from "./trials.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string" }, cores: { type: "string" }, alone: { type: "boolean" } },
});
const { rounds, cores, alone } = z
  .object({
    rounds: z.coerce.number().int().min(1).default(3),
    // Pinning needs taskset.
    cores: z.enum(["all", "one", "both"]).default(process.platform === "linux" ? "both" : "all"),
    alone: z.boolean().default(false),
  })
  .parse(values);

const isWanted = (name: string) => positionals.length === 0 || positionals.some((part) => name.includes(part));
const median = (figures: readonly number[]) => figures.toSorted((a, b) => a - b)[figures.length >> 1] as number;
const entrantsOf = (row: Row) => row.entrants.slice(0, alone ? 1 : undefined);
// The rows for single features take half an hour between them, so they run only when asked for.
const chosen = positionals.length === 0 ? rows : [...rows, ...featureRows].filter((row) => isWanted(row.name));
if (chosen.length === 0 && !isWanted("kernel"))
  throw new Error(`No row has any of these in its name: ${positionals.join(", ")}`);

if (chosen.flatMap(entrantsOf).some(({ module }) => module.pathname.includes("/peers/"))) {
  const cwd = new URL("../peers", import.meta.url);
  execFileSync("npm", ["install", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"], {
    cwd,
    stdio: ["ignore", 2, 2],
  });
}

/** Each entrant's better median, of those with all cores and with one. */
const best = new Map<Entrant, number>();
for (const pinned of { all: [false], one: [true], both: [false, true] }[cores]) {
  await using arena = await openArena(pinned);
  for (const row of chosen) {
    const { name, unit, trial, entrants: _, ...workload } = row;
    const figures = new Map(entrantsOf(row).map((entrant) => [entrant, [] as number[]]));
    // Interleaved, so that a slow spell of the machine falls on all alike.
    for (let round = 0; round < rounds; round++) {
      for (const [{ module, count }, own] of figures)
        own.push(await play(trial, module.href, { ...(await arena.reset(row.crowded)), ...workload }, count));
    }
    for (const [entrant, own] of figures) {
      console.error(`${name}, ${pinned ? "one core" : "all cores"}, ${entrant.name}: ${own.map(Math.round).join(" ")}`);
      best.set(entrant, (unit === "/s" ? Math.max : Math.min)(median(own), best.get(entrant) ?? median(own)));
    }
  }
}

console.log("| row | Scallion | beside |\n|---|--:|---|");
for (const row of chosen) {
  const [own, ...others] = entrantsOf(row).map((entrant) => ({
    name: entrant.name,
    figure: best.get(entrant) as number,
  }));
  if (!own) continue;
  const show = (figure: number) => `${Number(figure.toPrecision(3)).toLocaleString("en")}${row.unit}`;
  const lead = (figure: number) => (row.unit === "/s" ? own.figure / figure : figure / own.figure).toFixed(1);
  const beside = others.map(({ name, figure }) => `${name} ${show(figure)} (${lead(figure)}x)`);
  console.log(`| ${row.name} | ${show(own.figure)} | ${beside.join(", ")} |`);
}
if (isWanted("kernel")) {
  const figures: number[] = [];
  for (let round = 0; round < rounds; round++) figures.push(await timeKernel());
  console.log(`| kernel: an attempt through three middleware | ${median(figures).toFixed(1)} µs | |`);
}
