export const range = (length: number): number[] => Array.from({ length }, (_, n) => n);

/** For `fc.assert`: the same cases on every run, unless SEED asks for others. */
export const seeded = (numRuns: number): { seed: number; numRuns: number } => ({
  seed: Number(process.env.SEED ?? 2027),
  numRuns,
});
