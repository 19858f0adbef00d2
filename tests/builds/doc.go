// Package builds tests build output with real tools: sessions build in turns,
// anyone may remove what a build tool wrote, and every other program meets the
// whole gate.
//
// npm installs TypeScript below /var/tmp/guardfs-agents-UID, where later runs
// find it.
package builds
