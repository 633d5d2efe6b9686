packages: [packages/*, apps/*, tooling/*]
updateNotifier: false
shellEmulator: true
allowBuilds: { esbuild: false }
# Keeps a minor release of 0.x from becoming 1.0.0. See "Releasing" in CONTRIBUTING.md.
patchedDependencies:
  "@changesets/assemble-release-plan@6.0.10": tooling/release/patches/@changesets__assemble-release-plan@6.0.10.patch
