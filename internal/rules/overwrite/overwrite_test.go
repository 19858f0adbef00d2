package overwrite

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const notice = "// Copyright The Authors. All rights reserved. Use of this source code is\n// governed by the terms in the file at the top of this repository.\n\n"

func repeat(format string, from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // It never fails.
	return string(data)
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func TestKeepsLittle(t *testing.T) {
	code, json := repeat("func f%[1]d() int { return %[1]d }\n", 0, 100), repeat(`{"id%[1]d":"v%[1]d"},`, 0, 1000)
	for name, c := range map[string]struct {
		current, next string
		want          bool
	}{
		"empty file":         {"", "anything\n", false},
		"version":            {"1.9.9\n", "2.0.10\n", false},
		"counter":            {"9\n", "10\n", false},
		"setting":            {"DEBUG=true\n", "DEBUG=false\n", false},
		"appended setting":   {"A=1\n", "A=1\n" + code, false},
		"prepended setting":  {"A=1", "B=2\nA=1", false},
		"every line":         {code, strings.ReplaceAll(code, "func", "fn"), false},
		"line endings":       {code, crlf(code), false},
		"two thirds deleted": {code, code[1000:2000], false},
		"minified":           {json, "[" + json[:9000] + "0," + json[9000:] + "]", false},
		"binary":             {noise(1, 9999), "x" + noise(1, 9999) + "y", false},

		"emptied":          {code, "", true},
		"one line left":    {code, code[:strings.Index(code, "\n")+1], true},
		"another word":     {"old\n", "mine\n", true},
		"another setting":  {"TOKEN=hunter2\n", "DEBUG=true\n", true},
		"another number":   {"A=1\n", "B=2\n", true},
		"placeholders":     {"API_KEY=abc123\nDB_URL=postgres://db/x\n", "API_KEY=changeme\nDB_URL=changeme\n", true},
		"only the licence": {notice + "func a() { start() }\n", strings.Replace(notice, "The", "2020 The", 1) + "var limit = 3\n", true},
		"nothing but one":  {notice, "var limit = 3\n", true},
		"other minified":   {json, repeat(`{"id%[1]d":"v%[1]d"},`, 1000, 2000), true},
		"other binary":     {noise(1, 9999), noise(2, 9999), true},
	} {
		if got := KeepsLittle([]byte(c.current), []byte(c.next)); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestUndoes(t *testing.T) {
	const (
		top   = "package p\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n"
		sub   = "\nfunc Sub(a, b int) int {\n\treturn a - b\n}\n"
		mul   = "\nfunc Mul(a, b int) int {\n\treturn a * b\n}\n"
		twice = "a\nx\nx\nx\nb\nx\nx\nx\nc\n"
	)
	renamed := strings.Replace(top, "Add", "Sum", 1)
	for name, c := range map[string]struct {
		seen, current, next string
		want                bool
	}{
		"no change by others":     {top, top, "other\n", false},
		"edit elsewhere":          {top, top + sub, renamed + sub, false},
		"added below theirs":      {top, top + sub, top + sub + mul, false},
		"added above theirs":      {top, top + sub, top + mul + sub, false},
		"edit inside":             {top, top + sub, top + strings.Replace(sub, "a - b", "b - a - 1", 1), false},
		"value of their setting":  {"a=1\n", "a=1\ntimeout=30\n", "a=1\ntimeout=60\n", false},
		"their line, elsewhere":   {"a\nx\nb\nc\n", "a\nb\nc\n", "a\nb\nx\nc\n", false},
		"added where they cut":    {top + sub, top, top + "\nvar limit = 3\n", false},
		"line endings":            {top, top + sub, crlf(top + sub), false},
		"added lines":             {top, top + sub, renamed, true},
		"removed lines":           {top + sub, top, renamed + sub, true},
		"altered lines":           {top, renamed, top + mul, true},
		"altered operator":        {top, strings.Replace(top, "+", "-", 1), renamed, true},
		"moved lines":             {top + sub + mul, top + mul + sub, renamed + sub + mul, true},
		"both append":             {top, top + sub, top + mul, true},
		"both append a line":      {top, top + "func Theirs() int { return 2 }\n", top + "func Mine() int { return 3 }\n", true},
		"both append to nothing":  {"package p\n", "package p\n" + sub, "package p\n" + mul, true},
		"both alter one value":    {"port=1\n", "port=2\n", "port=3\n", true},
		"one change of many":      {"a\n" + top, "b\n" + top + sub + mul, "a\n" + top + sub + mul, true},
		"repeated lines":          {twice, strings.Replace(twice, "a\nx", "a", 1), strings.Replace(twice, "b\nx", "b", 1), true},
		"their line endings":      {top, crlf(top), renamed, true},
		"their file, from empty":  {"", top, "other\n", true},
		"something else entirely": {top, top + sub, "other\n", true},
	} {
		if got := Undoes([]byte(c.seen), []byte(c.current), []byte(c.next), nil); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestOwnEdits(t *testing.T) {
	// Each history is what was seen, the other's version, the session's own, and the one to judge.
	for name, c := range map[string]struct {
		history []string
		want    bool
	}{
		"taken back":             {[]string{"a\nb\n", "a\nb\ntheirs\n", "x\nb\ntheirs\n", "a\nb\ntheirs\n"}, false},
		"edited again":           {[]string{"a\nb\n", "a\nb\ntheirs\n", "x\nb\ntheirs\n", "y\nb\ntheirs\n", "z\nb\ntheirs\n"}, false},
		"next to theirs":         {[]string{"a\n", "a\nb\n", "a\nb\nmuch of mine\n", "a\nb\n"}, false},
		"same as theirs":         {[]string{"a\nb\n", "a\nx\nb\n", "a\nx\nb\nx\n", "a\nx\nb\n"}, false},
		"old copy with its edit": {[]string{"a\nb\n", "a\nb\ntheirs\n", "x\nb\ntheirs\n", "x\nb\n"}, true},
		"old copy after inside":  {[]string{"a\n", "a\ntimeout=30\n", "a\ntimeout=60\n", "a\n"}, true},
	} {
		var own Edits
		version := func(i int) []byte { return []byte(c.history[i]) }
		last := len(c.history) - 1
		for i := 2; i < last; i++ {
			own.Add(version(i-1), version(i))
		}
		if got := Undoes(version(0), version(last-1), version(last), &own); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func shapes(size int) map[string][]byte {
	all := map[string][]byte{}
	for name, text := range map[string]string{
		"lines":    repeat("line %d\n", 0, size/6),
		"CRLF":     repeat("line %d\r\n", 0, size/6),
		"minified": repeat(`"k%d":1,`, 0, size/6),
		"binary":   noise(1, size),
	} {
		all[name] = []byte(text[:size])
	}
	return all
}

func TestChangesFarApartInAnyShape(t *testing.T) {
	const size = 40_000
	random := rand.New(rand.NewPCG(1, 2))
	for name, seen := range shapes(size) {
		for range 30 {
			splice := func(from int, text string) func([]byte) []byte {
				at, cut := from+random.IntN(size/4), random.IntN(2)*50
				if cut > 0 && random.IntN(2) == 0 {
					text = ""
				}
				return func(b []byte) []byte { return slices.Concat(b[:at], []byte(text), b[at+cut:]) }
			}
			theirs, mine := splice(size/2, "theirs"), splice(0, "mine")
			current := theirs(seen)
			if Undoes(seen, current, mine(current), nil) || KeepsLittle(current, mine(current)) {
				t.Errorf("%s: an edit is refused", name)
			}
			if !Undoes(seen, current, mine(seen), nil) {
				t.Errorf("%s: an old copy passes", name)
			}
		}
	}
}

// BenchmarkLargest judges unrelated contents, for which there is no short cut.
func BenchmarkLargest(b *testing.B) {
	const size = 4 << 20
	all := shapes(size)
	all["newlines"], all["zeros"] = bytes.Repeat([]byte("\n"), size), make([]byte, size)
	for name, seen := range all {
		current := slices.Clone(seen)
		slices.Reverse(current)
		current[0], current[size-1] = 'a', 'b'
		next := slices.Concat(current[size/2:], []byte("x"), current[:size/2-1])
		b.Run("KeepsLittle/"+name, func(b *testing.B) {
			for b.Loop() {
				KeepsLittle(seen, current)
			}
		})
		b.Run("Undoes/"+name, func(b *testing.B) {
			for b.Loop() {
				Undoes(seen, current, next, nil)
			}
		})
	}
}
