// Command fscall makes a system call and prints the result, for the scripts in
// tests/fstest.
//
//	fscall [-u UID -g GID[,GID]...] [-m UMASK] CALL ARG... [: CALL ARG...]...
//
// It prints the last call's value (0 if it has none) or the name of its errno.
// Earlier calls prepare for the last. If one of them fails, the output is
// "ERRNO in CALL", so that it cannot pass for the last call's result.
//
// A number is a list of Go literals and constant names, joined by commas and
// ORed. %0, %1 and so on are the descriptors that earlier calls opened. FAULT
// in place of a string is an unmapped address. The umask is 0 unless given.
//
// plain.go lists the calls that go straight to the kernel, and compound.go
// those that need a buffer or a structure.
package main
