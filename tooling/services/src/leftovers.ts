// Removes what one run left on servers that are not ours, and nothing else. The drivers load only when needed.

export async function removeKeys(url: string, namespace: string): Promise<void> {
  const { Redis } = await import("ioredis");
  const redis = new Redis(url, { maxRetriesPerRequest: 1 }).on("error", () => {});
  try {
    for await (const keys of redis.scanStream({ match: `${namespace}*`, count: 1000 })) {
      if (keys.length > 0) await redis.unlink(keys);
    }
  } finally {
    redis.disconnect();
  }
}

export async function removeSchemas(url: string, namespace: string): Promise<void> {
  const { default: postgres } = await import("postgres");
  const sql = postgres(url, { onnotice: () => {} });
  try {
    const schemas = await sql`select nspname from pg_namespace where starts_with(nspname, ${namespace})`;
    for (const { nspname } of schemas) await sql`drop schema ${sql.identifier(nspname)} cascade`;
  } finally {
    await sql.end();
  }
}
