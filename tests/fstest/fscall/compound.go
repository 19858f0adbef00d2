package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// compoundCall needs more than strings and numbers, or has a value to print.
type compoundCall struct {
	arity int
	run   func(args []string) (string, error)
}

var compoundCalls = map[string]compoundCall{
	"stat":       {2, stat},       // PATH|%N FIELD[,FIELD]...
	"mountflag":  {2, mountFlag},  // PATH ST_FLAG
	"list":       {1, list},       // DIRECTORY
	"readlink":   {1, readlink},   // PATH
	"read":       {3, read},       // FD OFFSET LENGTH
	"write":      {2, write},      // FD TEXT
	"lseek":      {3, lseek},      // FD OFFSET WHENCE
	"mkfifo":     {2, mkfifo},     // PATH MODE
	"listen":     {1, listen},     // PATH
	"connect":    {1, connect},    // PATH
	"utimensat":  {5, utimensat},  // FD PATH|NULL TIME TIME FLAGS
	"setxattr":   {4, setxattr},   // PATH|%N NAME VALUE FLAGS
	"lsetxattr":  {4, lsetxattr},  // PATH NAME VALUE FLAGS
	"getxattr":   {3, getxattr},   // PATH|%N NAME SIZE
	"listxattr":  {2, listxattr},  // PATH SIZE
	"setacl":     {3, setACL},     // PATH access|default ACL
	"getacl":     {2, getACL},     // PATH access|default
	"inodeflags": {2, inodeFlags}, // FD FLAGS
	"setrlimit":  {2, setrlimit},  // RESOURCE LIMIT
	"bind":       {3, bind},       // SOURCE TARGET FLAGS
	"spawn":      {2, spawn},      // PROGRAM ARGUMENT
	"links":      {2, links},      // PATH COUNT
}

// list prints the sorted names, each directory's with a slash.
func list(args []string) (string, error) {
	entries, err := os.ReadDir(args[0])
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name()+"/")
		} else {
			names = append(names, entry.Name())
		}
	}
	return strings.Join(names, ","), err
}

func readlink(args []string) (string, error) { return os.Readlink(args[0]) }

// read prints a dot for each zero byte.
func read(args []string) (string, error) {
	fd, offset, buffer := number(args[0]), number(args[1]), make([]byte, number(args[2]))
	n, err := unix.Pread(fd, buffer, int64(offset))
	if err == unix.ESPIPE {
		n, err = unix.Read(fd, buffer)
	}
	return strings.ReplaceAll(string(buffer[:max(n, 0)]), "\x00", "."), err
}

func write(args []string) (string, error) {
	n, err := unix.Write(number(args[0]), []byte(args[1]))
	if err == nil && n < len(args[1]) {
		return fmt.Sprint("wrote ", n), nil
	}
	return "0", err
}

func lseek(args []string) (string, error) {
	offset, err := unix.Seek(number(args[0]), int64(number(args[1])), number(args[2]))
	return fmt.Sprint(offset), err
}

func mkfifo(args []string) (string, error) {
	return "0", plainCalls["mknod"].run([]string{args[0], "S_IFIFO," + args[1]})
}

func withSocket(path string, use func(fd int, address unix.Sockaddr) error) (string, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return "", err
	}
	return "0", use(fd, &unix.SockaddrUnix{Name: path})
}

func listen(args []string) (string, error) {
	return withSocket(args[0], func(fd int, address unix.Sockaddr) error {
		return cmp.Or(unix.Bind(fd, address), unix.Listen(fd, 1))
	})
}

func connect(args []string) (string, error) { return withSocket(args[0], unix.Connect) }

// utimensat takes each time as SECONDS.NANOSECONDS, UTIME_NOW or UTIME_OMIT.
// Two times of NULL are a null pointer.
func utimensat(args []string) (string, error) {
	var path, times uintptr
	if args[1] != "NULL" {
		path = cString(args[1])
	}
	if !slices.Equal(args[2:4], []string{"NULL", "NULL"}) {
		times = address(&[2]unix.Timespec{timespec(args[2]), timespec(args[3])})
	}
	_, err := trap(unix.SYS_UTIMENSAT, uintptr(number(args[0])), path, times, uintptr(number(args[4])))
	return "0", err
}

func timespec(word string) unix.Timespec {
	seconds, nanoseconds, ok := strings.Cut(word, ".")
	if !ok {
		seconds, nanoseconds = "0", word
	}
	return unix.Timespec{Sec: int64(number(seconds)), Nsec: int64(number(nanoseconds))}
}

// inodeFlags sets the immutable and append-only flags, and keeps the others.
func inodeFlags(args []string) (string, error) {
	fd := number(args[0])
	flags, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
	if err != nil {
		return "", err
	}
	return "0", unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags)&^number("FS_IMMUTABLE_FL,FS_APPEND_FL")|number(args[1]))
}

func setrlimit(args []string) (string, error) {
	limit := uint64(number(args[1]))
	return "0", unix.Setrlimit(number(args[0]), &unix.Rlimit{Cur: limit, Max: limit})
}

// bind mounts in a private namespace, which ends with the process.
func bind(args []string) (string, error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return "", err
	}
	if err := unix.Mount("", "/", "", unix.MS_PRIVATE|unix.MS_REC, ""); err != nil {
		return "", err
	}
	if err := unix.Mount(args[0], args[1], "", unix.MS_BIND, ""); err != nil {
		return "", err
	}
	return "0", unix.Mount("", args[1], "", unix.MS_BIND|unix.MS_REMOUNT|uintptr(number(args[2])), "")
}

// spawn starts a program, which ends with this process.
func spawn(args []string) (string, error) {
	cmd := &exec.Cmd{Path: args[0], Args: args, SysProcAttr: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}}
	return "0", cmd.Start()
}

// links gives a file so many more names.
func links(args []string) (string, error) {
	for i := range number(args[1]) {
		if err := unix.Link(args[0], args[0]+strconv.Itoa(i)); err != nil {
			return "", err
		}
	}
	return "0", nil
}
