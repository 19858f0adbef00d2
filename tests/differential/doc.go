// Package differential makes the same random system calls on a mount and on a
// bare directory, and requires the same results and the same trees.
//
// The test binary starts itself twice. The driver (round.go) works inside. The
// outsider (outside.go) changes the real directory when the driver asks. Each
// round has a seed and directories of its own. A round that fails is cut down
// to the operations that matter, and printed with its seed.
//
//	go test ./tests/differential -timeout 1h -args -ops 125000   a million in all
//	go test ./tests/differential -args -seed 7 -ops 1000         one round again
//	go test ./tests/differential -args -without chmod,outside    narrow a fault down
//
// After a change outside, a fresh open of a file that is still there must be
// exact at once. Everything else must come to agree, and is polled.
//
// Not compared, because two bare directories need not agree either: inode
// numbers (only which names share one), times taken from the clock, access
// times, block counts, the order of a listing, and where holes begin (only
// that skipping them loses no data).
//
// Known differences are stepped around:
//
//   - No directory loses its owner's read or search bit. The mount never sees a
//     directory opened, and reaches each file by its path from the top.
//   - For root under `run`, no file loses any of its owner's bits. Root keeps its
//     access in the workspace, but has no capabilities in the bare directory.
//   - When a name cannot be changed for lack of permission and for another
//     reason too, the mount may give the other. POSIX allows either.
//   - A directory or O_PATH descriptor is closed when its file is removed outside.
//     The daemon does not hold that file, so fstat would fail.
//   - A removed file is reopened for writing only from a descriptor that can
//     write. If only O_PATH held it, its inode now belongs to the history.
//   - A round draws set-ID modes or writes to shared mappings, not both. The
//     daemon of an ordinary user clears those bits when it writes a page back.
package differential
