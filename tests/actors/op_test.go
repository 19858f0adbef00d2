package actors

import (
	"fmt"
	"io/fs"
	"time"
)

// verb is a kind of operation.
type verb string

const (
	create     verb = "create"
	overwrite  verb = "overwrite" // in place, with O_TRUNC
	appendTo   verb = "append"
	patch      verb = "patch"   // in the middle
	replace    verb = "replace" // a temporary file and a rename
	put        verb = "put"
	read       verb = "read"
	touch      verb = "touch"
	chmod      verb = "chmod"
	remove     verb = "rm -r"
	mkdir      verb = "mkdir"
	makeLink   verb = "ln"
	makeSoft   verb = "ln -s"
	move       verb = "mv"
	exchange   verb = "exchange"
	look       verb = "look"      // read a whole tree
	saveOver   verb = "save"      // an overwrite that tells what it destroyed
	saveBeside verb = "swap-save" // a replace that tells what it destroyed
)

// base is what a write of a whole file puts before its own text.
type base string

const (
	nothing   base = ""
	current   base = "what it reads"
	oldBuffer base = "what it last read or saved"
)

// op is one thing that an actor does.
type op struct {
	Verb verb
	Path string
	// To is the second path, or a symlink's target.
	To   string
	Mode fs.FileMode

	// Token and Cells give the text of a write, and At the cell where a patch begins.
	Token     token
	Cells, At int
	Base      base
	// Blind leaves out the read before a write.
	Blind bool

	// Socket and Session are those of a PUT.
	Socket, Session string
	// Pause comes first.
	Pause time.Duration
}

func (o op) String() string {
	text := fmt.Sprintf("%s %s", o.Verb, o.Path)
	if o.To != "" {
		text += " " + o.To
	}
	if o.Verb == chmod {
		text += fmt.Sprintf(" %04o", o.Mode)
	}
	if o.Token != "" {
		text += fmt.Sprintf(" %s, %d bytes", o.Token, o.Cells*cell)
	}
	if o.Verb == patch {
		text += fmt.Sprintf(" at %d", o.At*cell)
	}
	if o.Base != nothing {
		text += ", after " + string(o.Base)
	}
	if o.Blind {
		text += ", unread"
	}
	return text
}

// rewrites reports whether the op writes a file's whole content.
func (o op) rewrites() bool {
	return o.Verb == overwrite || o.Verb == replace || o.Verb == put
}

// result is an actor's answer.
type result struct {
	// Error is empty if every call succeeded, the close included.
	Error      string
	Start, End time.Time
	// Inode is the number of a file that was written in place.
	Inode uint64
	// Destroyed has the tokens that a save wrote over and did not write again.
	Destroyed set[token]
	Tree      tree
}

func (r result) String() string {
	if r.Error == "" {
		return "ok"
	}
	return r.Error
}
