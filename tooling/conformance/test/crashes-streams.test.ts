import { declareCrashTests } from "./crashes.ts";

declareCrashTests("streams");
