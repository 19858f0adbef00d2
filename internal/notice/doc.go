// Package notice writes the line that explains a refusal to the refused
// process's own stderr.
//
// It borrows the descriptor with pidfd_getfd, which reaches a socket too, and
// shares a file's offset with its owner. The writer has more rights than the
// process and stands outside the gate, so it writes only where a line of text
// is harmless: a pipe, a Unix socket, a terminal in line mode, or an ordinary
// file outside the workspace.
package notice
