package filterfs

import (
	"path"
	"slices"
	"strings"
)

// Rules say what may change. Paths are relative to the directory, and patterns
// are those of path.Match.
type Rules struct {
	// Files are patterns for regular files. Each also allows its name with ".lock".
	Files []string
	// Trees are directories at the top that may be made and removed, with all in them.
	Trees []string
	// Bans limit what some of those files hold.
	Bans []Ban `json:"-"`
}

// Ban keeps content out of the files that match a pattern.
type Ban struct {
	Files   string // lower case, and matched without regard to case
	Content string // a regular expression, which must still match once bytes are appended
	Reason  string // what to tell the user
}

// AllowsFile reports whether a regular file may be made, changed or removed.
func (r Rules) AllowsFile(name string) bool {
	return r.tree(path.Dir(name)) != "" ||
		slices.ContainsFunc(r.Files, func(pattern string) bool { return matches(pattern, name) || matches(pattern+".lock", name) })
}

// AllowsDir reports whether a directory may be made, changed or removed.
func (r Rules) AllowsDir(name string) bool { return r.tree(name) != "" }

// Seals reports whether nothing can change in a directory at the top.
func (r Rules) Seals(dir string) bool {
	return !r.AllowsDir(dir) && !slices.ContainsFunc(r.Files, func(pattern string) bool { return matches(path.Dir(pattern), dir) })
}

// tree returns the tree that holds name or is name, or "".
func (r Rules) tree(name string) string {
	if top, _, _ := strings.Cut(name, "/"); slices.Contains(r.Trees, top) {
		return top
	}
	return ""
}

// ban returns the first ban on a file, or nil.
func (r Rules) ban(name string) *Ban {
	// The disk may ignore case.
	folded := strings.ToLower(strings.ToUpper(name))
	for i, ban := range r.Bans {
		if matches(ban.Files, folded) {
			return &r.Bans[i]
		}
	}
	return nil
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
	return matched
}
