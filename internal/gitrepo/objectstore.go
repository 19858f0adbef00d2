package gitrepo

import "strings"

// ObjectStore returns the directory of git objects in which a path is a loose
// object, a part of a pack or a directory of those. Otherwise it returns "".
func ObjectStore(file string) string {
	const objects = "/objects/"
	at := strings.LastIndex(file, objects)
	if at < 0 || !strings.Contains("/"+file[:at+1], "/.git/") {
		return ""
	}
	dir, _, _ := strings.Cut(file[at+len(objects):], "/")
	if dir == "pack" || len(dir) == 2 && strings.Trim(dir, "0123456789abcdef") == "" {
		return file[:at+len(objects)-1]
	}
	return ""
}
