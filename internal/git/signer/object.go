package signer

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"sync"
)

// object is what git asks to have signed.
type object struct {
	isTag bool
	// subject is a commit's tree, or the object that a tag names.
	subject string
	// email is the committer's or the tagger's.
	email string
	// title is the message's first line, and digest the SHA-256 of all that is signed.
	title  string
	digest [sha256.Size]byte
}

func (o object) String() string {
	kind := "a commit of tree"
	if o.isTag {
		kind = "a tag of"
	}
	return fmt.Sprintf("%s %s, %.80q, sha256 %x", kind, o.subject, o.title, o.digest)
}

const (
	hash  = `([0-9a-f]{40}|[0-9a-f]{64})`
	ident = `[^<>\n\x00]*<([^<>\n\x00]*)> \d+ [+-]\d{4}\n`
	// A commit may have further headers, but no second committer.
	further = `(?:(?:encoding|mergetag|change-id) .*\n(?: .*\n)*)*`
)

var headers = sync.OnceValues(func() (commit, tag *regexp.Regexp) {
	return regexp.MustCompile(`^tree ` + hash + `\n(?:parent [0-9a-f]+\n)*author .*\ncommitter ` + ident + further + `\n`),
		regexp.MustCompile(`^object ` + hash + `\ntype [a-z]+\ntag .*\ntagger ` + ident + `\n`)
})

func parse(text []byte) (object, error) {
	commit, tag := headers()
	for _, kind := range []*regexp.Regexp{commit, tag} {
		if parts := kind.FindSubmatch(text); parts != nil {
			title, _, _ := bytes.Cut(text[len(parts[0]):], []byte("\n"))
			return object{kind == tag, string(parts[1]), string(parts[2]), string(title), sha256.Sum256(text)}, nil
		}
	}
	return object{}, errors.New("that is neither a commit nor a tag. Sign it outside guardfs")
}
