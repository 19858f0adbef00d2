package gitrepo

import (
	"crypto"
	"path"
	"strings"

	"guardfs/internal/disk/filestate"
)

// IsIndex reports whether a file of that path and size is an index to be read.
func IsIndex(file string, size int64) bool {
	return path.Base(file) == "index" && strings.Contains("/"+file, "/.git/") && size <= maxIndexSize
}

// Staged returns what an index file stages, without the stat data that any git
// command may refresh. One that is split, or not understood, comes back whole.
func Staged(index []byte) []byte {
	const modeAt = 24
	for _, hash := range []crypto.Hash{crypto.SHA1, crypto.SHA256} {
		if f, _ := parseIndex(index, hash.Size()); f != nil && f.base == "" {
			staged := make([]byte, 0, len(index))
			for _, e := range f.entries {
				staged = append(append(staged, e.fields[modeAt:modeAt+4]...), e.fields[statBytes:]...)
				staged = append(append(staged, e.name...), 0)
			}
			return staged
		}
	}
	return index
}

// StagedSum stands for the content of the index behind fd, which even `git status` rewrites.
func StagedSum(fd int, size int64) (filestate.Sum, error) {
	index, err := filestate.Read(fd, size+1)
	return filestate.SumOf(Staged(index)), err
}
