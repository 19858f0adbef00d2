package drafts

import (
	"testing"

	"guardfs/tests/harness"
)

// twins makes the workspace a btrfs subvolume that holds two more, u and v. The
// same names have the same inode numbers in all three.
func twins(w *harness.World) {
	w.Helper()
	dir := w.Disk("btrfs", 64) + "/ws"
	w.Sh("btrfs subvolume create " + dir).OK()
	w.UseWorkspace(dir)
	w.Sh(`btrfs subvolume create u; btrfs subvolume create v
		for s in . u v; do
			mkdir $s/d; for f in f d/g linked; do echo $s > $s/$f; done
			ln $s/linked $s/d/link; ln -s to-$s $s/d/symlink
		done`).OK()
	w.Sh("for f in . d f d/g linked d/symlink; do stat -c %i {.,u,v}/$f | uniq | wc -l; done | uniq").Prints("1\n")
}

const (
	// sharing prints each group of names that programs take for one file.
	sharing = `find . -printf '%D:%i %p\n' | LC_ALL=C sort -k2 |
		awk '{ names[$1] = names[$1] " " $2; n[$1]++ } END { for (i in n) if (n[i] > 1) print names[i] }' | LC_ALL=C sort`
	hardLinks = " ./d/link ./linked\n ./u/d/link ./u/linked\n ./v/d/link ./v/linked\n"
	survey    = `find . -printf '%p %y %l\n' | sort; grep -r . . | sort`
)

func TestSubvolumesAreToldApart(t *testing.T) {
	for name, flags := range map[string][]string{"real": nil, "draft": {"--draft", "a"}} {
		t.Run(name, func(t *testing.T) {
			harness.RunWithDisks(t, func(w *harness.World) {
				twins(w)
				want := w.Sh(survey).OK().Stdout
				s := w.Session(flags...)
				s.Sh(survey).Prints(want)
				s.Sh(sharing).Prints(hardLinks)
				s.Sh("(cd u/d; cat ../../v/d/g g; ls ../../v > /dev/null; cat ../f)").Prints("v\nu\nu\n")
				s.Sh("diff -rq --no-dereference u v | wc -l").Prints("5\n")
				for _, duplicate := range []string{`cp -a . "$to"`, `tar c . | tar xC "$to"`} {
					s.Sh(`(to=$(mktemp -d); ` + duplicate + `; cd "$to"; ` + survey + "; " + sharing + ")").Prints(want + hardLinks)
				}
				// A listing gives the numbers that stat does.
				s.Sh(`touch u/d/new; python3 -c 'import os; print({e.inode() == os.lstat(e).st_ino for e in os.scandir("u/d")})'`).Prints("{True}\n")
			})
		})
	}
}

// The layers are then on the same file system, in a subvolume that numbers its inodes alike too.
func TestSubvolumesAreToldApartFromTheDraftsStorage(t *testing.T) {
	harness.RunWithDisks(t, func(w *harness.World) {
		twins(w)
		w.Sh("btrfs subvolume create ../state; seq 300 | split -l1 - u/x; seq 301 600 | split -l1 - v/x; git init -q; printf 'u\nv\n' > .gitignore").OK()
		w.Setenv("XDG_STATE_HOME", w.Workspace+"/../state")
		const work = `cat {.,u,v}/f > /dev/null; for s in . u v; do echo more $s >> $s/f; seq 50 | split -l1 - $s/d/new; done; rm -rf "$TMPDIR/copy"; mkdir "$TMPDIR/copy"
			cp -a d f linked u v "$TMPDIR/copy"; cd "$TMPDIR/copy"; `
		s := w.Session("--draft", "a")
		got := s.Sh("(" + work + survey + "; " + sharing + ")").OK().Stdout
		s.End()
		w.Guardfs("draft", "discard", "a").OK()
		w.Sh(work + survey + "; " + sharing).Prints(got)
	})
}

func TestEditsInSubvolumesLandApart(t *testing.T) {
	harness.RunWithDisks(t, func(w *harness.World) {
		twins(w)
		s := w.Session("--draft", "a")
		s.Sh(`exec 7< u/f 8< v/f; cat {.,u,v}/{f,linked} > /dev/null
			for s in . u v; do echo more $s >> $s/f; done; echo more >> u/linked
			cat <&7; cat <&8`).Prints("u\nmore u\nv\nmore v\n")
		s.Sh(sharing).Prints(hardLinks)
		s.Sh("cat {.,u,v}/d/link").Prints(".\nu\nmore\nv\n")
		want := s.Sh(survey).OK().Stdout
		s.End().Reminded("a").OK()
		w.Sh("guardfs draft diff a | grep '^+'").Prints(
			"+++ b/f\n+more .\n+++ b/u/d/link\n+more\n+++ b/u/f\n+more u\n+++ b/u/linked\n+more\n+++ b/v/f\n+more v\n")
		apply(w, "a").OK()
		w.Sh(survey).Prints(want)
		w.Sh(sharing).Prints(hardLinks)
	})
}

// In a draft a rename may cross subvolumes, and the file keeps its number.
func TestFilesMovedBetweenSubvolumesStayApart(t *testing.T) {
	harness.RunWithDisks(t, func(w *harness.World) {
		twins(w)
		s := w.Session("--draft", "a")
		s.Sh(`exec 7< u/f; mv v/f v/old; mv u/f v/f; mv f v/top; mv d/symlink v/symlink; mv u/d v/e
			cat v/{f,old,top,d/g,e/g}; readlink v/{.,d,e}/symlink
			echo more >> v/f; cat <&7`).Prints("u\nv\n.\nv\nu\nto-.\nto-v\nto-u\nu\nmore\n")
		s.Sh(sharing).Prints(" ./d/link ./linked\n ./u/linked ./v/e/link\n ./v/d/link ./v/linked\n")
		// No hard link can cross subvolumes on the disk.
		s.Sh("cat u/linked; rm u/linked").OK()
		want := s.Sh(survey).OK().Stdout
		s.End().Reminded("a").OK()
		apply(w, "a").OK()
		w.Sh(survey).Prints(want)
	})
}

func TestSubvolumesThatShowThroughChangePlaces(t *testing.T) {
	harness.RunWithDisks(t, func(w *harness.World) {
		twins(w)
		w.Sh("git init -q; printf 'u\nv\nlater\n' > .gitignore").OK()
		s := w.Session("--draft", "a")
		s.Sh("cat u/f v/f").Prints("u\nv\n")
		w.Sh("mv u x; mv v u; mv x v; btrfs subvolume snapshot u later").OK()
		w.Eventually("the draft to follow", func() bool { return s.Sh("cat u/f v/f later/f").Stdout == "v\nu\nv\n" })
		s.Sh("echo more >> later/f; cat u/f later/f").Prints("v\nv\nmore\n")
		s.Sh("stat -c %i {.,u,v,later}/f | sort -u | wc -l").Prints("4\n")
	})
}

// A snapshot has an empty directory for each nested subvolume, all with one device and number.
func TestEmptyStandInsForSubvolumesAreUsable(t *testing.T) {
	harness.RunWithDisks(t, func(w *harness.World) {
		twins(w)
		w.Sh("btrfs -q subvolume snapshot . copy").OK()
		want := w.Sh(survey).OK().Stdout
		w.Session().Sh(survey).Prints(want)
		in(w, "a", survey).Prints(want)
		in(w, "a", "cd copy/u; touch new; ls ../v; ls").Prints("new\n")
		w.Session().Sh("ls copy/u copy/v; rmdir copy/u copy/v; ls copy").Prints("copy/u:\n\ncopy/v:\nd\nf\nlinked\n")
	})
}
