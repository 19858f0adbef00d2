package main

import (
	"log"
	"strings"

	"golang.org/x/sys/unix"
)

// plainCall is a system call whose arguments are strings and numbers.
type plainCall struct {
	trap uintptr
	// shape has a word for each argument: "s" takes a string, "n" a number and
	// "n?" a number that defaults to 0. Any other word is a fixed number.
	shape string
}

var plainCalls = map[string]plainCall{
	"access":       {unix.SYS_FACCESSAT, "AT_FDCWD s n"},
	"chdir":        {unix.SYS_CHDIR, "s"},
	"chmod":        {unix.SYS_FCHMODAT, "AT_FDCWD s n"},
	"chown":        {unix.SYS_FCHOWNAT, "AT_FDCWD s n n"},
	"close":        {unix.SYS_CLOSE, "n"},
	"fallocate":    {unix.SYS_FALLOCATE, "n n n n"},
	"fchmod":       {unix.SYS_FCHMOD, "n n"},
	"fchmodat":     {unix.SYS_FCHMODAT, "n s n"},
	"fchown":       {unix.SYS_FCHOWN, "n n n"},
	"fchownat":     {unix.SYS_FCHOWNAT, "n s n n n"},
	"fcntl":        {unix.SYS_FCNTL, "n n n"},
	"fremovexattr": {unix.SYS_FREMOVEXATTR, "n s"},
	"fsync":        {unix.SYS_FSYNC, "n"},
	"ftruncate":    {unix.SYS_FTRUNCATE, "n n"},
	"lchown":       {unix.SYS_FCHOWNAT, "AT_FDCWD s n n AT_SYMLINK_NOFOLLOW"},
	"link":         {unix.SYS_LINKAT, "AT_FDCWD s AT_FDCWD s n?"},
	"linkat":       {unix.SYS_LINKAT, "n s n s n"},
	"mkdir":        {unix.SYS_MKDIRAT, "AT_FDCWD s n"},
	"mkdirat":      {unix.SYS_MKDIRAT, "n s n"},
	"mknod":        {unix.SYS_MKNODAT, "AT_FDCWD s n n?"},
	"mknodat":      {unix.SYS_MKNODAT, "n s n n?"},
	"open":         {unix.SYS_OPENAT, "AT_FDCWD s n n?"},
	"openat":       {unix.SYS_OPENAT, "n s n n?"},
	"removexattr":  {unix.SYS_REMOVEXATTR, "s s"},
	"rename":       {unix.SYS_RENAMEAT2, "AT_FDCWD s AT_FDCWD s n?"},
	"renameat":     {unix.SYS_RENAMEAT2, "n s n s n?"},
	"rmdir":        {unix.SYS_UNLINKAT, "AT_FDCWD s AT_REMOVEDIR"},
	"sendfile":     {unix.SYS_SENDFILE, "n n 0 n"},
	"copyrange":    {unix.SYS_COPY_FILE_RANGE, "n 0 n 0 n"},
	"symlink":      {unix.SYS_SYMLINKAT, "s AT_FDCWD s"},
	"symlinkat":    {unix.SYS_SYMLINKAT, "s n s"},
	"truncate":     {unix.SYS_TRUNCATE, "s n"},
	"unlink":       {unix.SYS_UNLINKAT, "AT_FDCWD s"},
	"unlinkat":     {unix.SYS_UNLINKAT, "n s n"},
}

func (c plainCall) run(args []string) error {
	var registers [6]uintptr
	for i, kind := range strings.Fields(c.shape) {
		switch {
		case kind == "n?" && len(args) == 0:
		case kind != "s" && kind[0] != 'n':
			registers[i] = uintptr(number(kind))
		case len(args) == 0:
			log.Fatalf("too few arguments for %q", c.shape)
		case kind == "s":
			registers[i], args = cString(args[0]), args[1:]
		default:
			registers[i], args = uintptr(number(args[0])), args[1:]
		}
	}
	if len(args) > 0 {
		log.Fatalf("too many arguments for %q", c.shape)
	}
	result, err := trap(c.trap, registers[:]...)
	if err == nil && c.trap == unix.SYS_OPENAT {
		descriptors = append(descriptors, result)
	}
	return err
}

func trap(number uintptr, args ...uintptr) (int, error) {
	var r [6]uintptr
	copy(r[:], args)
	result, _, errno := unix.Syscall6(number, r[0], r[1], r[2], r[3], r[4], r[5])
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}
