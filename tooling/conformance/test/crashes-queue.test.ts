import { declareCrashTests } from "./crashes.ts";

declareCrashTests("queue");
