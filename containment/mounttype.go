package containment

import "strings"

// A guardfs mount's source in /proc/self/mountinfo is the workspace's real path.
// Its type tells the real directory's mount from a draft's.
const (
	mountType = "fuse.guardfs"
	draftType = mountType + ".draft."
)

// MountType returns the type of a draft's mount, or for "" the real directory's.
func MountType(draft string) string {
	if draft == "" {
		return mountType
	}
	return draftType + draft
}

// IsMount reports whether a file system type is one of guardfs's.
func IsMount(fsType string) bool { return fsType == mountType || DraftOf(fsType) != "" }

// DraftOf returns the name in a draft's mount type, or "".
func DraftOf(fsType string) string {
	if name, ok := strings.CutPrefix(fsType, draftType); ok {
		return name
	}
	return ""
}
