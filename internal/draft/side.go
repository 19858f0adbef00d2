package draft

import (
	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// A side is what is at a path: in the draft, in the real directory, or as the base.
type side = filestate.State

// sameContent is false for files whose content is not known.
func sameContent(a, b side) bool {
	return a.Kind() == b.Kind() && a.Target == b.Target && (!a.IsFile() || a.Sum.Known() && a.Sum == b.Sum)
}

// mayEqual reports whether two files are worth reading to compare.
func mayEqual(a, b side) bool { return a.IsFile() && b.IsFile() && a.Size == b.Size }

// look takes a whiteout, by which the overlay records a removal, for nothing. It is
// a character device with no permissions.
func look(root *containment.Root, file string) (side, error) {
	s, err := filestate.Look(root, file)
	if s.Mode == unix.S_IFCHR {
		return side{}, nil
	}
	return s, err
}

// hash fills in the sum of a regular file.
func hash(s *side, root *containment.Root, file string) error {
	if !s.IsFile() || s.Sum.Known() {
		return nil
	}
	f, err := root.OpenFile(file)
	if err != nil {
		return err
	}
	defer f.Close()
	sum, err := filestate.Hash(int(f.Fd()), s.Size)
	if err == nil {
		s.Sum = sum
	}
	return err
}
