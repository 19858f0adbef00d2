package blame

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"guardfs/gate"
)

// content has a line for each word.
func content(words string) Content {
	if words == "-" {
		return Content{}
	}
	return Content{Exists: true, Text: strings.ReplaceAll(words, " ", "\n") + "\n"}
}

// history takes "WHO: WORDS" for each version. WHO is a session, "user", or either and "/git" or "/build".
func history(versions ...string) (f []Version) {
	for _, version := range versions {
		who, words, _ := strings.Cut(version, ": ")
		session, how, _ := strings.Cut(strings.TrimPrefix(who, "user"), "/")
		f = append(f, Version{Content: content(words), Author: Author{gate.Owner{Session: session}, map[string]Kind{"git": Restored, "build": Built, "mv": Moved}[how]}})
	}
	return f
}

func names(authors []Author) string {
	var list []string
	for _, a := range authors {
		list = append(list, map[bool]string{true: "user", false: a.Session}[a.Session == ""]+map[Kind]string{Built: "/build"}[a.Kind])
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

func TestOwners(t *testing.T) {
	for _, c := range []struct {
		name, base string
		versions   []string
		// owners, and what A would commit or with whom it is tangled
		owners, only, tangled string
	}{
		{"apart", "a b c", []string{"user: a b c", "A: x a b c", "B: x a c y"}, "A B", "x a b c", ""},
		{"side by side", "a", []string{"user: a", "B: a y", "A: a y x"}, "A B", "a x", ""},
		{"the user's from before", "a b", []string{"user: a u", "A: x a u"}, "A user", "x a b", ""},
		{"a formatter", "a b", []string{"user: a b", "B: a y b", "A: a; y; b;"}, "A B", "a; b;", ""},
		{"a change of another's line", "a", []string{"user: a", "B: a y", "A: a z"}, "B", "a", "B"},
		{"inside another's block", "a", []string{"user: a", "B: a y z", "A: a y x z"}, "A B", "a x", "B"},
		{"in another's new file", "-", []string{"user: -", "B: y", "A: y x"}, "A B", "-", "B"},
		{"another's in a new file", "-", []string{"user: -", "A: x", "B: x y"}, "A B", "x", ""},
		{"the same bytes", "a", []string{"user: a", "B: a y", "A: a", "A: a y"}, "B", "a", ""},
		{"stash and pop", "a b", []string{"user: a b", "B: a y", "A/git: a b", "A/git: a y"}, "B", "a b", ""},
		{"pop after a pull", "p a b", []string{"user: a b", "B: a y", "A/git: a b", "A/git: p a b", "A/git: p a y"}, "B", "p a b", ""},
		{"pop with a conflict", "a p", []string{"user: a", "B: a y", "A/git: a", "A/git: a p", "A/git: a <<<< p ==== y >>>>"}, "A B", "a <<<< p ==== >>>>", ""},
		{"a stashed new file", "-", []string{"user: -", "B: y", "A/git: -", "A/git: y"}, "B", "-", ""},
		{"taken back by hand", "a b", []string{"user: a b", "B: a", "A: x a", "B: x a b"}, "A", "x a b", ""},
		{"a removal", "a b", []string{"user: a b", "B: a", "A: -"}, "A", "-", ""},
		{"another's removal", "a", []string{"user: a", "A: a x", "B: -"}, "B", "a", ""},
		{"after its own commit", "a x", []string{"user: a", "A: a x", "B: y a x", "B: y a z"}, "B", "a x", ""},
		{"build output", "a", []string{"B/build: o p"}, "B/build", "a", ""},
		{"an edit of build output", "o p", []string{"B/build: o p q", "A: x p q"}, "A B/build", "x p", ""},
		{"a moved file", "-", []string{"A/mv: a b", "user: a b", "B: a y"}, "A B", "a b", ""},
		{"a removal from a moved file", "-", []string{"A/mv: a b c d", "B: x b d"}, "A B", "a b c d", ""},
		{"going back on a commit", "a y", []string{"user: a x", "A: a y", "A/git: a x"}, "A", "a x", ""},
		{"going back on a removal", "a", []string{"user: a x", "B: a", "A/git: a x"}, "A", "a x", ""},
		{"going back on a removal of what a pull brought", "a", []string{"user: a", "B/git: a x", "A: a", "A/git: a x"}, "A", "a x", ""},
		{"going back on a part", "y b", []string{"user: x b", "B: x b z", "A: y b z", "A: x b z"}, "A B", "x b", ""},
		{"a removal around another's change", "f x } g", []string{"user: f x } g", "B: f y } g", "A: g"}, "A B", "x g", "B"},
		{"a removal around another's", "f x } g", []string{"user: f x } g", "B: f } g", "A: g"}, "A B", "x g", "B"},
		{"a move of another's change", "f x } g h i j", []string{"user: f x } g h i j", "B: f y } g h i j", "A: g h i j f y }"}, "A B", "x g h i j f }", "B"},
		{"a move of another's block", "g h i j k", []string{"user: g h i j k", "B: g h i j k f y } ;", "A: f y } ; g h i j k"}, "B", "g h i j k", ""},
		{"lines on both sides", "a b c", []string{"user: a b c", "B: a y c", "A: x y z"}, "A B", "x b z", ""},
		{"sorted", "f", []string{"user: f", "A: f o", "B: f s o", "A: f o s"}, "A B", "f o", ""},
		{"sorted by a third", "f", []string{"user: f", "C: f o", "B: f s o", "A: f o s"}, "B C", "f", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			work := Of(history(c.versions...), content(c.base))
			only, tangled := work.Only("A")
			var with []Author
			for _, owner := range tangled {
				with = append(with, Author{Owner: owner})
			}
			if names(work.Authors()) != c.owners || only != content(c.only) || names(with) != c.tangled {
				t.Errorf("owners %q, A's alone %+v, tangled with %q", names(work.Authors()), only, names(with))
			}
		})
	}
}

func TestStagedAndMissing(t *testing.T) {
	work := Of(history("user: a b c", "B: y a b c", "A: y a b c x", "C: y a c x", "B: z a c x"), content("a b c"))
	for staged, want := range map[string]string{"a b c": "", "y a b c": "B", "a b c x": "A", "a c x": "A C"} {
		if got := names(work.AuthorsIn(content(staged))); got != want {
			t.Errorf("%q stages the work of %q, want %q", staged, got, want)
		}
	}
	for later, want := range map[string]string{"z; a; c; x;": "", "a b c": "A B C", "z a b c x": "C", "za c": "A"} {
		if got := names(work.MissingFrom(content(later))); got != want {
			t.Errorf("%q lacks the work of %q, want %q", later, got, want)
		}
	}
}

func TestLineEndings(t *testing.T) {
	var f []Version
	for i, text := range []string{"a\r\nb", "a\r\nb\r\ny", "x\r\na\r\nb\r\ny\r\nw"} {
		f = append(f, Version{Content: Content{Exists: true, Text: text}, Author: Author{Owner: gate.Owner{Session: []string{"", "B", "A"}[i]}}})
	}
	if only, tangled := Of(f, Content{Exists: true, Text: "a\nb"}).Only("A"); only.Text != "x\r\na\nb\nw" || tangled != nil {
		t.Errorf("A's alone is %q, tangled with %v", only.Text, tangled)
	}
}

// block is a function in the random test. Most of its lines are like any other's.
type block struct {
	name               int
	addedBy, removedBy string
	committed          bool
}

// Sessions add and remove functions, stash and pop, and commit their own.
func TestEachCommitsItsOwnFunctions(t *testing.T) {
	for seed := range uint64(2000) {
		chance := rand.New(rand.NewPCG(seed, 0))
		blocks := []*block{{name: -1, committed: true}, {name: -2, committed: true}, {name: -3, committed: true}}
		render := func(has func(*block) bool) Content {
			c := Content{Exists: true, Text: "package p\n"}
			for _, b := range blocks {
				if has(b) {
					c.Text += fmt.Sprintf("\n@Test\nfunc f%d() {\n\treturn nil\n}\n", b.name)
				}
			}
			return c
		}
		live, head := func(b *block) bool { return b.removedBy == "" }, func(b *block) bool { return b.committed }
		var f []Version
		f = append(f, Version{Content: render(live), Author: Author{}})
		for turn := range 12 {
			who := string(rune('A' + chance.IntN(3)))
			by, at := Author{Owner: gate.Owner{Session: who}}, chance.IntN(len(blocks))
			switch b := blocks[at]; chance.IntN(7) {
			case 0:
				if live(b) && (b.committed || b.addedBy == who) {
					b.removedBy = who
				}
			case 1:
				by.Kind = Restored
				f = append(f, Version{Content: render(head), Author: by})
			case 2, 3:
				got, tangled := Of(f, render(head)).Only(who)
				for _, b := range blocks {
					b.committed = b.removedBy != who && (b.committed || b.addedBy == who && live(b))
				}
				// A new function may come on either side of one that another has removed.
				sorted := func(c Content) []string {
					return slices.Sorted(strings.SplitSeq(strings.TrimPrefix(c.Text, "package p\n"), "}\n"))
				}
				if !slices.Equal(sorted(got), sorted(render(head))) || tangled != nil {
					t.Fatalf("seed %d, turn %d: %s would commit %q, tangled with %v, want %q", seed, turn, who, got.Text, tangled, render(head).Text)
				}
				if got != render(head) {
					goto next
				}
			default:
				blocks = slices.Insert(blocks, at+chance.IntN(2), &block{name: turn, addedBy: who})
			}
			f = append(f, Version{Content: render(live), Author: by})
		}
	next:
	}
}

func BenchmarkLongHistory(b *testing.B) {
	lines := make([]string, 5000)
	for b.Loop() {
		var f []Version
		for version := range 100 {
			for i := range lines {
				if version == 0 || i == 37*version {
					lines[i] = fmt.Sprintln("line", i, version)
				}
			}
			f = append(f, Version{Content: Content{Exists: true, Text: strings.Join(lines, "")}, Author: Author{}})
		}
		Of(f, Content{}).Authors()
	}
}
