package classify

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

const (
	// headerSize leaves room for a licence above the marker.
	headerSize = 4096

	// sqliteMagic starts every SQLite database.
	sqliteMagic = "SQLite format 3\x00"

	cacheTag       = "CACHEDIR.TAG"
	cacheSignature = "Signature: 8a477f597d28d172789f06886806bc55"
)

var (
	// SQLiteJournals end the names of the files that hold changes to a database.
	SQLiteJournals = []string{"-wal", "-journal"}
	// SQLiteSideFiles end the names of all that belong to one.
	SQLiteSideFiles = append([]string{"-shm"}, SQLiteJournals...)
)

// IsSQLite reports whether a file is a SQLite database.
func IsSQLite(root *containment.Root, file string) bool {
	return (&Classifier{root: root}).startsWith(file, sqliteMagic)
}

func (c *Classifier) exemptByContent(file string) (rule string, ok bool) {
	var buf [headerSize]byte
	header := c.head(file, buf[:])
	if bytes.HasPrefix(header, []byte(sqliteMagic)) {
		return "a SQLite database", true
	}
	if database, ok := databaseOf(file); ok && c.startsWith(database, sqliteMagic) {
		return "a side file of a SQLite database", true
	}
	return "its header says that it is generated", generated(file, header)
}

// databaseOf returns the database that file would belong to, going by its name.
func databaseOf(file string) (string, bool) {
	i := strings.LastIndexByte(file, '-')
	if i <= 0 || file[i-1] == '/' {
		return "", false
	}
	suffix := file[i+1:]
	superJournal := len(suffix) == len("mj0123459AB") && strings.HasPrefix(suffix, "mj") &&
		strings.Trim(suffix[2:], "0123456789ABCDEF") == ""
	return file[:i], slices.Contains(SQLiteSideFiles, file[i:]) || superJournal
}

// cacheDir returns dir, or the directory above it, that is tagged as a cache. A
// tag on the workspace itself is meant for backup programs and does not count.
func (c *Classifier) cacheDir(dir string) (string, bool) {
	if dir == "." {
		return "", false
	}
	for end := 1; end <= len(dir); end++ {
		if (end == len(dir) || dir[end] == '/') && c.startsWith(dir[:end]+"/"+cacheTag, cacheSignature) {
			return dir[:end], true
		}
	}
	return "", false
}

func (c *Classifier) startsWith(file, prefix string) bool {
	var buf [64]byte
	return string(c.head(file, buf[:len(prefix)])) == prefix
}

// head reads the start of a regular file into buf, or returns nothing.
func (c *Classifier) head(file string, buf []byte) []byte {
	// Opening a FIFO, even without blocking, would wake its writer.
	handle, err := c.root.Open(file, unix.O_PATH)
	if err != nil {
		return nil
	}
	defer unix.Close(handle)
	var st unix.Stat_t
	if unix.Fstat(handle, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Size == 0 {
		return nil
	}
	fd, err := containment.Reopen(handle, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	n, _ := unix.Pread(fd, buf, 0)
	return buf[:max(n, 0)]
}
