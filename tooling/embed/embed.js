// Turns each given folder of Lua or SQL into `<folder>.generated.ts`, so that the sources stay files that
// editors understand and are still found after a user bundles the package.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, parse } from "node:path";

for (const folder of process.argv.slice(2)) {
  const sources = readdirSync(folder)
    .filter((file) => /\.(lua|sql)$/.test(file))
    .sort()
    .map((file) => [parse(file).name, readFileSync(join(folder, file), "utf8")]);
  const table = JSON.stringify(Object.fromEntries(sources), null, 2);
  writeFileSync(
    `${folder}.generated.ts`,
    `// Generated from ${folder} by the build.\nexport const sources = ${table};\n`,
  );
}
