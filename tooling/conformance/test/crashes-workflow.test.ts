import { declareCrashTests } from "./crashes.ts";

declareCrashTests("workflow");
