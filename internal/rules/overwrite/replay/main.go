// Replay measures package overwrite on the edits between releases of a project.
//
//	replay [-v] OLD NEW [OLD NEW]...
//
// Each file that differs between the directories OLD and NEW is a real edit.
// Replay prints a table of how often each kind of write gets the wrong verdict.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"guardfs/internal/rules/overwrite"
)

// largest is the size up to which the check applies.
const largest = 4 << 20

type file struct {
	path    string
	content []byte
}

// kind is a kind of write, with the verdict that it deserves.
type kind struct {
	name    string
	refused bool
}

type tally struct{ cases, wrong int }

type replay struct {
	verbose bool
	random  *rand.Rand
	tallies map[string]tally
}

func main() {
	r := replay{random: rand.New(rand.NewPCG(1, 1)), tallies: map[string]tally{}}
	flag.BoolVar(&r.verbose, "v", false, "name each wrong verdict")
	flag.Parse()
	if err := r.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func (r *replay) run(dirs []string) error {
	if len(dirs) == 0 || len(dirs)%2 != 0 {
		return errors.New("give pairs of directories: replay [-v] OLD NEW [OLD NEW]")
	}
	for pair := range slices.Chunk(dirs, 2) {
		old, err := load(pair[0])
		if err != nil {
			return err
		}
		released, err := load(pair[1])
		if err != nil {
			return err
		}
		r.replacements(old)
		edited := map[string][]byte{}
		for _, f := range released {
			edited[f.path] = f.content
		}
		for _, f := range old {
			if next, ok := edited[f.path]; ok && !bytes.Equal(f.content, next) {
				f.path = filepath.Join(pair[0], f.path)
				r.record(kind{"unseen: the edit between two releases", false}, f.path, overwrite.KeepsLittle(f.content, next))
				r.threeWay(f, next)
			}
		}
	}
	fmt.Println("| Write | Cases | Wrong | Rate |\n|---|--:|--:|--:|")
	for _, name := range slices.Sorted(maps.Keys(r.tallies)) {
		t := r.tallies[name]
		fmt.Printf("| %s | %d | %d | %.2f%% |\n", name, t.cases, t.wrong, 100*float64(t.wrong)/float64(t.cases))
	}
	return nil
}

// load returns the files below dir that are neither empty nor too large.
func load(dir string) (files []file, err error) {
	tree := os.DirFS(dir)
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		if len(content) > 0 && len(content) <= largest {
			files = append(files, file{path, content})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", dir, err)
	}
	return files, nil
}

// replacements writes over each file one from its directory, and one with the
// same extension from another directory.
func (r *replay) replacements(files []file) {
	byDir, byExtension := map[string][]file{}, map[string][]file{}
	for _, f := range files {
		dir, extension := filepath.Dir(f.path), filepath.Ext(f.path)
		byDir[dir], byExtension[extension] = append(byDir[dir], f), append(byExtension[extension], f)
	}
	for _, f := range files {
		dir := filepath.Dir(f.path)
		if other := pick(r.random, byDir[dir]); !bytes.Equal(other.content, f.content) {
			r.record(kind{"unseen: a file from the same directory", true}, f.path+" "+other.path, overwrite.KeepsLittle(f.content, other.content))
		}
		if other := pick(r.random, byExtension[filepath.Ext(f.path)]); filepath.Dir(other.path) != dir && !bytes.Equal(other.content, f.content) {
			r.record(kind{"unseen: a file of the same type from elsewhere", true}, f.path+" "+other.path, overwrite.KeepsLittle(f.content, other.content))
		}
	}
}

func pick(random *rand.Rand, from []file) file { return from[random.IntN(len(from))] }

func (r *replay) record(k kind, what string, refused bool) {
	name := "allow, " + k.name
	if k.refused {
		name = "refuse, " + k.name
	}
	t := r.tallies[name]
	t.cases++
	if refused != k.refused {
		t.wrong++
		if r.verbose {
			fmt.Printf("%s: %s\n", name, what)
		}
	}
	r.tallies[name] = t
}
