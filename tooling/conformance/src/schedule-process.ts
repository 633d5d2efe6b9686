// A process that registers one schedule and works, for tests to kill. Its clock may be set off.
import type { Place } from "./drivers.ts";
import { workDrivers } from "./work-drivers.ts";

const { name, place, skew } = JSON.parse(process.argv[2] as string) as { name: string; place: Place; skew: number };
const trueNow = Date.now;
Date.now = () => trueNow() + skew;

const driver = workDrivers.find((each) => each.name === name) as (typeof workDrivers)[0];
const engine = driver.create(place, { logger: { debug() {}, info() {}, warn() {}, error() {} } });
// No handler here has the work, so each tick's stays to be counted.
await engine.schedule("beat", driver.define("work"), { cron: "* * * * * *", input: undefined });
await engine.work();
process.send?.("ready");
process.on("disconnect", () => process.exit());
