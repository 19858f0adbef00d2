package classify

import (
	"os"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// maxSearched limits the directories that one search for a repository lists.
const maxSearched = 20000

// mayHoldRepository reports whether there may be a .git in or below dir. People
// do edit clones inside scratch: `pip install -e` puts them in .venv/src.
func (c *Classifier) mayHoldRepository(dir string) bool {
	queue := []string{dir}
	for i := 0; i < len(queue); i++ {
		fd, err := c.root.Open(queue[i], unix.O_RDONLY|unix.O_DIRECTORY)
		if err == unix.ENOENT || err == unix.ENOTDIR {
			continue
		}
		if err != nil {
			return true
		}
		// Where a listing gives no types, os stats entries by this name. It must
		// not lead through the mount.
		file := os.NewFile(uintptr(fd), containment.ProcPath(fd))
		entries, err := file.ReadDir(-1)
		file.Close()
		if err != nil || len(queue) > maxSearched {
			return true
		}
		for _, entry := range entries {
			if entry.Name() == ".git" {
				return true
			}
			if entry.IsDir() {
				queue = append(queue, queue[i]+"/"+entry.Name())
			}
		}
	}
	return false
}
