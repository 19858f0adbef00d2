package main

import (
	"log"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

var (
	// descriptors are those opened so far.
	descriptors []int
	// pinned keeps the memory whose address went to the kernel on the heap.
	pinned []unsafe.Pointer
)

func number(word string) (value int) {
	for part := range strings.SplitSeq(word, ",") {
		if constant, ok := constants[part]; ok {
			value |= constant
		} else if index, ok := strings.CutPrefix(part, "%"); ok {
			value |= descriptors[number(index)]
		} else if literal, err := strconv.ParseInt(part, 0, 64); err == nil {
			value |= int(literal)
		} else {
			log.Fatalf("%q is neither a number nor a known constant", part)
		}
	}
	return value
}

func address[T any](memory *T) uintptr {
	pinned = append(pinned, unsafe.Pointer(memory))
	return uintptr(unsafe.Pointer(memory))
}

func cString(word string) uintptr {
	if word == "FAULT" {
		return 1
	}
	return address(&append([]byte(word), 0)[0])
}

var constants = map[string]int{
	"O_RDONLY":                 unix.O_RDONLY,
	"O_WRONLY":                 unix.O_WRONLY,
	"O_RDWR":                   unix.O_RDWR,
	"O_CREAT":                  unix.O_CREAT,
	"O_EXCL":                   unix.O_EXCL,
	"O_TRUNC":                  unix.O_TRUNC,
	"O_APPEND":                 unix.O_APPEND,
	"O_NONBLOCK":               unix.O_NONBLOCK,
	"O_DIRECTORY":              unix.O_DIRECTORY,
	"O_NOFOLLOW":               unix.O_NOFOLLOW,
	"O_NOATIME":                unix.O_NOATIME,
	"O_PATH":                   unix.O_PATH,
	"O_TMPFILE":                unix.O_TMPFILE,
	"O_SYNC":                   unix.O_SYNC,
	"O_DSYNC":                  unix.O_DSYNC,
	"O_DIRECT":                 unix.O_DIRECT,
	"AT_FDCWD":                 unix.AT_FDCWD,
	"AT_REMOVEDIR":             unix.AT_REMOVEDIR,
	"AT_SYMLINK_FOLLOW":        unix.AT_SYMLINK_FOLLOW,
	"AT_SYMLINK_NOFOLLOW":      unix.AT_SYMLINK_NOFOLLOW,
	"AT_EMPTY_PATH":            unix.AT_EMPTY_PATH,
	"RENAME_NOREPLACE":         unix.RENAME_NOREPLACE,
	"RENAME_EXCHANGE":          unix.RENAME_EXCHANGE,
	"RENAME_WHITEOUT":          unix.RENAME_WHITEOUT,
	"S_IFREG":                  unix.S_IFREG,
	"S_IFDIR":                  unix.S_IFDIR,
	"S_IFLNK":                  unix.S_IFLNK,
	"S_IFIFO":                  unix.S_IFIFO,
	"S_IFSOCK":                 unix.S_IFSOCK,
	"S_IFCHR":                  unix.S_IFCHR,
	"S_IFBLK":                  unix.S_IFBLK,
	"FALLOC_FL_KEEP_SIZE":      unix.FALLOC_FL_KEEP_SIZE,
	"FALLOC_FL_PUNCH_HOLE":     unix.FALLOC_FL_PUNCH_HOLE,
	"FALLOC_FL_ZERO_RANGE":     unix.FALLOC_FL_ZERO_RANGE,
	"FALLOC_FL_COLLAPSE_RANGE": unix.FALLOC_FL_COLLAPSE_RANGE,
	"FALLOC_FL_INSERT_RANGE":   unix.FALLOC_FL_INSERT_RANGE,
	"FALLOC_FL_UNSHARE_RANGE":  unix.FALLOC_FL_UNSHARE_RANGE,
	"XATTR_CREATE":             unix.XATTR_CREATE,
	"XATTR_REPLACE":            unix.XATTR_REPLACE,
	"UTIME_NOW":                unix.UTIME_NOW,
	"UTIME_OMIT":               unix.UTIME_OMIT,
	"R_OK":                     unix.R_OK,
	"W_OK":                     unix.W_OK,
	"X_OK":                     unix.X_OK,
	"F_OK":                     unix.F_OK,
	"SEEK_SET":                 unix.SEEK_SET,
	"SEEK_CUR":                 unix.SEEK_CUR,
	"SEEK_END":                 unix.SEEK_END,
	"SEEK_DATA":                unix.SEEK_DATA,
	"SEEK_HOLE":                unix.SEEK_HOLE,
	"F_DUPFD":                  unix.F_DUPFD,
	"F_SETFL":                  unix.F_SETFL,
	"F_SETLEASE":               unix.F_SETLEASE,
	"F_RDLCK":                  unix.F_RDLCK,
	"RLIMIT_FSIZE":             unix.RLIMIT_FSIZE,
	"RLIMIT_NOFILE":            unix.RLIMIT_NOFILE,
	"MS_RDONLY":                unix.MS_RDONLY,
	"ST_NOATIME":               unix.ST_NOATIME,
	"ST_NODEV":                 unix.ST_NODEV,
	"ST_NOSUID":                unix.ST_NOSUID,
	// From linux/fs.h.
	"FS_IMMUTABLE_FL": 0x10,
	"FS_APPEND_FL":    0x20,
}
