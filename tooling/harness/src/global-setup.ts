import { type Addresses, addDatabases, startServices } from "@scallion/services";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    addresses: Addresses;
    databases: string[];
  }
}

/** Postgres slows down as the schemas in one database grow into the hundreds, and most tests add one. */
const DATABASES = 24;

export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const { stop, ...addresses } = await startServices();
  project.provide("addresses", addresses);
  // Someone's own server gets nothing but schemas, and a pooler would keep connections to each database.
  const staysInOne = process.env.DATABASE_URL || process.env.SCALLION_POSTGRES === "pgbouncer";
  project.provide("databases", staysInOne ? [addresses.postgres] : await addDatabases(addresses.postgres, DATABASES));
  return stop;
}
