package git

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"guardfs/tests/harness"
)

// token is a line that one edit added.
type token struct {
	text, owner, path string
	// live is set from the edit's success until the token is committed,
	// discarded by right or reported. A live token must not vanish.
	live      bool
	committed bool
	reported  bool
	// seenBy and releasedBy hold sessions' names.
	seenBy, releasedBy map[string]bool
}

var tokenPattern = regexp.MustCompile(`token-\d{3}`)

// ledger knows what must have become of each edit.
type ledger struct {
	tokens map[string]*token
	// tree is the text of the work tree at the last audit.
	tree string
	// audited lists the commits that have been checked.
	audited []string
	// forgotten lists autostashes that no ref names. Plain git leaves one when
	// `merge --abort` fails.
	forgotten []string
	// offered lists what status has named for missing tokens.
	offered []aside
}

func (l *ledger) newToken(owner, path string) *token {
	t := &token{text: fmt.Sprintf("token-%03d", len(l.tokens)), owner: owner, path: path, seenBy: map[string]bool{}, releasedBy: map[string]bool{}}
	l.tokens[t.text] = t
	return t
}

// record notes what a move wrote, saw and released.
func (l *ledger) record(m move, result harness.Result, racing bool) {
	if m.token != nil && result.Status == 0 {
		m.token.live = true
	}
	if strings.Contains(m.script, "cat ") {
		for _, text := range tokenPattern.FindAllString(result.Stdout, -1) {
			l.tokens[text].seenBy[m.actor] = true
		}
	}
	for _, t := range l.tokens {
		// Releasing a file also releases what only the index has of it.
		onlyStaged := !racing && !strings.Contains(l.tree, t.text)
		if m.observes == "." || m.observes == t.path || m.names == t.path && (t.seenBy[m.actor] || onlyStaged) {
			t.releasedBy[m.actor] = true
		}
	}
}

func (t *token) belongsTo(session string) bool { return t.owner == session || t.releasedBy[session] }

// audit checks the commits that these moves made, and that they lost nothing.
func (r *round) audit(moves []move) {
	r.auditCommits()
	r.tree = r.readTree()
	missing := func(t *token) bool { return t.live && !strings.Contains(r.tree, t.text) }
	stashed := ""
	for _, t := range r.tokens {
		if missing(t) {
			stashed = r.readStashes()
			break
		}
	}
	for _, t := range r.tokens {
		switch {
		case !missing(t):
		case strings.Contains(stashed, t.text):
			r.covered.Add(tokenStashed)
		case slices.ContainsFunc(moves, func(m move) bool { return m.discards && t.belongsTo(m.actor) }):
			t.live = false
			r.covered.Add(tokenDiscarded)
		default:
			r.steps = append(r.steps, fmt.Sprintf("    %s of %s is gone from %s, and must be reported", t.text, t.owner, t.path))
			r.offered = append(r.offered, r.awaitAside(t.path)...)
			t.live, t.reported = false, true
		}
	}
}

func (r *round) auditCommits() {
	log := r.outside(`git log --reverse --topo-order -m -p --format=%x00%H\ %cn%n --branches $(cut -d' ' -f2 .git/logs/HEAD | grep -v '^0*$') --not ` + strings.Join(r.audited, " "))
	for _, commit := range strings.Split(log, "\x00")[1:] {
		header := strings.Fields(commit)
		id, committer := header[0], header[1]
		r.audited = append(r.audited, id)
		for _, text := range tokenPattern.FindAllString(commit, -1) {
			t := r.tokens[text]
			if t.committed {
				continue
			}
			if t.owner != user && !t.belongsTo(committer) {
				r.Fatalf("%s committed %s, the work of %s in %s:\n%s", committer, t.text, t.owner, t.path, commit)
			}
			t.live, t.committed = false, true
			r.covered.Add(tokenCommitted)
		}
	}
}

func (r *round) readTree() string {
	var text strings.Builder
	r.walk(func(path string, entry fs.DirEntry) {
		if entry.Type().IsRegular() && !strings.Contains(path, "/.git/") {
			text.WriteString(r.Read(path))
		}
	})
	return text.String()
}

// readStashes returns the tokens in each stash and autostash, with its index and
// its untracked files.
func (r *round) readStashes() string {
	return r.outside(`stashes=$(echo ` + strings.Join(r.forgotten, " ") + `; git stash list --format=%H; cat .git/rebase-merge/autostash .git/MERGE_AUTOSTASH 2>/dev/null || true)
		test -z "$stashes" || git grep -h token- $(git rev-list --no-walk --parents $stashes) || true`)
}

// auditRestores runs each command that status offered, and looks for the
// reported tokens in what they bring back.
func (r *round) auditRestores() {
	var restored strings.Builder
	for _, entry := range r.offered {
		r.Sh(entry.Restore).Exits(0)
		if r.Exists(entry.Path) {
			restored.WriteString(r.Read(entry.Path))
		}
	}
	for _, t := range r.tokens {
		if !t.reported {
			continue
		}
		if !strings.Contains(restored.String(), t.text) {
			r.Fatalf("%s of %s is lost: none of %q brings it back", t.text, t.owner, r.offered)
		}
		r.covered.Add(tokenRestored)
	}
}
