package main

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func setxattr(args []string) (string, error) {
	if strings.HasPrefix(args[0], "%") {
		return set(unix.SYS_FSETXATTR, uintptr(number(args[0])), args)
	}
	return set(unix.SYS_SETXATTR, cString(args[0]), args)
}

func lsetxattr(args []string) (string, error) { return set(unix.SYS_LSETXATTR, cString(args[0]), args) }

func set(call, target uintptr, args []string) (string, error) {
	_, err := trap(call, target, cString(args[1]), cString(args[2]), uintptr(len(args[2])), uintptr(number(args[3])))
	return "0", err
}

// getxattr prints the value, or its length if the size is 0.
func getxattr(args []string) (string, error) {
	if strings.HasPrefix(args[0], "%") {
		return fetch(args[2], unix.SYS_FGETXATTR, uintptr(number(args[0])), cString(args[1]))
	}
	return fetch(args[2], unix.SYS_GETXATTR, cString(args[0]), cString(args[1]))
}

// listxattr prints the sorted names, or their length if the size is 0.
func listxattr(args []string) (string, error) {
	packed, err := fetch(args[1], unix.SYS_LISTXATTR, cString(args[0]))
	names := strings.Split(strings.TrimSuffix(packed, "\x00"), "\x00")
	slices.Sort(names)
	return strings.Join(names, ","), err
}

func fetch(size string, call uintptr, args ...uintptr) (string, error) {
	buffer := make([]byte, number(size)+1)
	n, err := trap(call, append(args, address(&buffer[0]), uintptr(number(size)))...)
	if size == "0" {
		return fmt.Sprint(n), err
	}
	return string(buffer[:n]), err
}

// An ACL's text is that of `getfacl -n` with short tags, commas between the
// entries, and an octal digit for the rights: u::6,u:1000:4,g::4,m::4,o::0.
// Its attribute is a version, then the entries (linux/posix_acl_xattr.h).
const (
	aclPrefix  = "system.posix_acl_"
	aclVersion = "\x02\x00\x00\x00"
	// aclTags has the letter of tag 1<<i at i. Capitals take an id.
	aclTags = "uUgGmo"
	noID    = ^uint32(0)
)

type aclEntry struct {
	Tag, Rights uint16
	ID          uint32
}

func setACL(args []string) (string, error) {
	var entries []aclEntry
	for text := range strings.SplitSeq(args[2], ",") {
		parts := strings.Split(text, ":")
		letter, id := parts[0], noID
		if parts[1] != "" {
			letter, id = strings.ToUpper(letter), uint32(number(parts[1]))
		}
		entries = append(entries, aclEntry{1 << strings.Index(aclTags, letter), uint16(number(parts[2])), id})
	}
	value, err := binary.Append([]byte(aclVersion), binary.LittleEndian, entries)
	if err != nil {
		return "", err
	}
	return setxattr([]string{args[0], aclPrefix + args[1], string(value), "0"})
}

func getACL(args []string) (string, error) {
	value, err := getxattr([]string{args[0], aclPrefix + args[1], "4096"})
	if err != nil {
		return "", err
	}
	packed := []byte(strings.TrimPrefix(value, aclVersion))
	entries := make([]aclEntry, len(packed)/binary.Size(aclEntry{}))
	_, err = binary.Decode(packed, binary.LittleEndian, entries)
	var texts []string
	for _, entry := range entries {
		letter, id := string(aclTags[bits.TrailingZeros16(entry.Tag)]), ""
		if letter != strings.ToLower(letter) {
			id = fmt.Sprint(entry.ID)
		}
		texts = append(texts, fmt.Sprintf("%s:%s:%d", strings.ToLower(letter), id, entry.Rights))
	}
	return strings.Join(texts, ","), err
}
