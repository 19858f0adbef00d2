package plumbing

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"guardfs/internal/api"
)

// The modes of entries.
const (
	File       = "100644"
	Executable = "100755"
	Symlink    = "120000"
	Gitlink    = "160000"
)

// Entry is what a tree has at a path. With no ID it has nothing.
type Entry struct {
	Path api.Path `json:"path"`
	Mode string   `json:"mode,omitempty"`
	ID   ID       `json:"id,omitempty"`
}

// IsFile reports a regular file.
func (e Entry) IsFile() bool { return e.Mode == File || e.Mode == Executable }

// Objects makes objects, with a directory for what it needs on the way.
type Objects struct {
	Git
	Temp string
}

// Tree returns that of a commit, or the empty one for "".
func (o Objects) Tree(commit ID) (ID, error) {
	if commit == "" {
		id, err := o.Ask("mktree")
		return ID(id), err
	}
	id, err := o.Ask("rev-parse", string(commit)+"^{tree}")
	return ID(id), err
}

// Edit returns a tree, or for "" the empty one, with those entries.
func (o Objects) Edit(tree ID, entries []Entry) (ID, error) {
	if len(entries) == 0 && tree != "" {
		return tree, nil
	}
	index := o.Temp + "/index"
	defer os.Remove(index)
	g := o.With("GIT_INDEX_FILE="+index).Set("core.splitIndex=false", "core.sparseCheckout=false")
	if _, err := g.Ask("read-tree", cmp.Or(string(tree), "--empty")); err != nil {
		return "", err
	}
	if err := g.stage(tree, entries); err != nil {
		return "", err
	}
	id, err := g.Ask("write-tree", "--missing-ok")
	return ID(id), err
}

// stage puts entries into an index that is as that tree.
func (g Git) stage(tree ID, entries []Entry) error {
	var lines strings.Builder
	for _, e := range entries {
		if e.ID != "" {
			fmt.Fprintf(&lines, "%s %s\t%s\x00", e.Mode, e.ID, string(e.Path))
		} else if tree != "" {
			fmt.Fprintf(&lines, "0 %s\t%s\x00", tree, string(e.Path))
		}
	}
	_, err := g.Feed(lines.String(), "update-index", "-z", "--index-info")
	return err
}

// Entries returns what a tree has at and below those paths, or all.
func (g Git) Entries(tree ID, paths ...string) (map[string]Entry, error) {
	answer, err := g.Ask(append([]string{"ls-tree", "-rz", "--full-tree", string(tree), "--"}, paths...)...)
	entries := map[string]Entry{}
	for _, line := range Fields(answer) {
		head, file, _ := strings.Cut(line, "\t")
		words := strings.Fields(head)
		entries[file] = Entry{api.Path(file), words[0], ID(words[2])}
	}
	return entries, err
}

// Changed runs one of the diff commands, and returns each path's new entry. It leaves out those that are unmerged.
func (g Git) Changed(verb string, args ...string) (entries []Entry, _ error) {
	answer, err := g.Ask(append([]string{verb, "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"}, args...)...)
	for fields := Fields(answer); len(fields) >= 2; fields = fields[2:] {
		switch words := strings.Fields(fields[0]); words[4] {
		case "U":
		case "D":
			entries = append(entries, Entry{Path: api.Path(fields[1])})
		default:
			entries = append(entries, Entry{api.Path(fields[1]), words[1], ID(words[3])})
		}
	}
	return entries, err
}

// Read returns the content of each blob.
func (g Git) Read(blobs ...ID) (map[ID]string, error) {
	var answer strings.Builder
	if len(blobs) == 0 {
		return nil, nil
	} else if err := g.Pipe(strings.NewReader(strings.Join(api.Convert[string](blobs), "\n")+"\n"), &answer, "cat-file", "--batch=%(objectsize)"); err != nil {
		return nil, err
	}
	contents, rest := map[ID]string{}, answer.String()
	for _, blob := range blobs {
		head, body, _ := strings.Cut(rest, "\n")
		size, err := strconv.Atoi(head)
		if err != nil || size >= len(body) {
			return nil, fmt.Errorf("git cannot read the object %s. Check the repository with git fsck", blob.Short())
		}
		contents[blob], rest = body[:size], body[size+1:]
	}
	return contents, nil
}

// Write makes a blob of each content, as it is.
func (o Objects) Write(contents ...string) (ids []ID, _ error) {
	var names strings.Builder
	for i, content := range contents {
		name := fmt.Sprint(o.Temp, "/blob", i)
		defer os.Remove(name)
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			return nil, err
		}
		names.WriteString(name + "\n")
	}
	answer, err := o.Feed(names.String(), "hash-object", "-w", "--no-filters", "--stdin-paths")
	return api.Convert[ID](strings.Fields(answer)), err
}
