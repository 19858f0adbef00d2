// Package mcp tests `guardfs mcp` with the official TypeScript client, on real
// mounts, inside a run and alone. The npm packages are pinned in
// testdata/package.json, and testdata/bench.cjs belongs to scripts/bench-mcp.
package mcp
