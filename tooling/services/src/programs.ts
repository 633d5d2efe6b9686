import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import which from "which";
import type { Account, Sandbox } from "./sandbox.ts";

/** A server's executable, and what each package manager calls it. */
export interface Program {
  readonly command: string;
  readonly oldest: number;
  /** The one release that will do, such as "7.0". */
  readonly release?: string;
  /** Absent if conda-forge has no build of it. */
  readonly conda?: string;
  readonly brew: string;
  readonly apt: string;
  /** The variable that points to a server of one's own instead. */
  readonly variable?: string;
  readonly account?: Account | undefined;
}

const CACHE = process.env.SCALLION_CACHE ?? fileURLToPath(new URL("../../../.cache", import.meta.url));
const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const APT_INSTALL = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-yqq", "--no-install-recommends"];

const has = (command: string) => which.sync(command, { nothrow: true }) !== null;
const isRoot = () => process.getuid?.() === 0;
/** Installers speak on stderr, which leaves stdout to the demo or the benchmark. */
const run = ([command = "", ...args]: readonly string[]) =>
  spawnSync(command, args, { stdio: ["ignore", 2, 2] }).status === 0;

/** The path of a usable build of the program. If the machine has none, one is installed. */
export function provide(program: Program, sandbox: Sandbox): string {
  const found = find(program, join(CACHE, folderOf(program)));
  if (found) return found;

  const prefix = condaPrefix(program, sandbox);
  const sudo = isRoot() ? [] : ["sudo", "-n"];
  const mamba = ["micromamba", "create", "-y", "-q", "-r", join(CACHE, "mamba"), "-p", prefix];
  const spec = [program.conda, program.release].filter(Boolean).join("=");
  const installers = [
    {
      name: "micromamba",
      usable: () => has("micromamba") && program.conda !== undefined,
      commands: [[...mamba, "--override-channels", "-c", "conda-forge", spec]],
    },
    { name: "Homebrew", usable: () => has("brew") && !isRoot(), commands: [["brew", "install", program.brew]] },
    {
      name: "apt",
      usable: () => has("apt-get") && (isRoot() || spawnSync("sudo", ["-n", "true"]).status === 0),
      commands: [
        [...sudo, "apt-get", "update", "-qq"],
        [...sudo, ...APT_INSTALL, program.apt],
      ],
    },
  ];
  for (const { name, usable, commands } of installers) {
    if (!usable()) continue;
    console.error(`No ${titleOf(program)} was found, so it is being installed with ${name}.`);
    const installed = commands.every(run) && find(program, prefix);
    if (installed) return installed;
  }
  const command =
    process.platform === "darwin" ? `brew install ${program.brew}` : `sudo apt-get install -y ${program.apt}`;
  const otherwise = program.variable ? `\nor set ${program.variable} to a server of your own.` : "";
  throw new Error(`${titleOf(program)} is needed, and could not be installed. Run:\n\n  ${command}\n${otherwise}`);
}

const titleOf = ({ command, oldest, release }: Program) => `${command} ${release ?? `${oldest}+`}`;
const folderOf = ({ command, release }: Program) => (release ? `${command}-${release}` : command);

function condaPrefix(program: Program, sandbox: Sandbox): string {
  const { account } = program;
  mkdirSync(CACHE, { recursive: true });
  // The account that runs Postgres for root cannot enter a checkout under /root.
  const reachable = !account || spawnSync("/bin/sh", ["-c", 'test -x "$0"', CACHE], account).status === 0;
  const prefix = join(reachable ? CACHE : sandbox.folder("programs", account), folderOf(program));
  rmSync(prefix, { recursive: true, force: true });
  return prefix;
}

function find({ command, oldest, release, brew, account }: Program, prefix: string): string | undefined {
  const debian = existsSync(DEBIAN_POSTGRES)
    ? readdirSync(DEBIAN_POSTGRES).map((version) => join(DEBIAN_POSTGRES, version))
    : [];
  const kegs = ["/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"].map((home) => join(home, "opt", brew));
  const candidates = [
    ...(which.sync(command, { all: true, nothrow: true }) ?? []),
    ...[prefix, ...debian.reverse(), ...kegs].map((folder) => join(folder, "bin", command)),
    join("/usr/sbin", command),
  ];
  const usable = candidates.find((file) => {
    const { stdout } = spawnSync(file, ["--version"], { ...account, cwd: "/", encoding: "utf8" });
    const [version = ""] = /\d+\.[\d.]+/.exec(stdout ?? "") ?? [];
    return release ? `${version}.`.startsWith(`${release}.`) : Number.parseInt(version, 10) >= oldest;
  });
  // Redis picks its mode by the name that it is called by, so only Postgres, whose tools sit beside it, is resolved.
  return usable && (command === "postgres" ? realpathSync(usable) : usable);
}
