package command

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Pathspec is a command's paths, as gitglossary(7) defines them. Its names are
// relative to the top of the work tree. The zero Pathspec matches everything.
type Pathspec struct {
	include, exclude patterns
}

type patterns struct {
	literal map[string]bool
	globs   []*regexp.Regexp
}

// Compile reads paths that were typed in dir. Both dir and top are absolute.
func Compile(paths []string, literal bool, top, dir string) (p Pathspec) {
	for _, given := range paths {
		magic, text := []string{"literal"}, given
		if !literal {
			magic, text = cutMagic(given)
		}
		has := func(word string) bool { return slices.Contains(magic, word) }
		from, list := dir, &p.include
		if has("top") {
			from = top
		} else if path.IsAbs(text) {
			from = "/"
		}
		if has("exclude") {
			list = &p.exclude
		}
		name := strings.TrimPrefix(path.Join(from, text)+"/", strings.TrimSuffix(top, "/")+"/")
		name = strings.TrimSuffix(name, "/")
		if list.literal == nil {
			list.literal = map[string]bool{}
		}
		if list.literal[name] = true; has("icase") || !has("literal") && strings.ContainsAny(text, `*?[\`) {
			if glob, err := regexp.Compile(globPattern(name, has("glob"), has("icase"))); err == nil {
				list.globs = append(list.globs, glob)
			}
		}
	}
	return p
}

func cutMagic(given string) (magic []string, text string) {
	if long, ok := strings.CutPrefix(given, ":("); ok {
		words, text, _ := strings.Cut(long, ")")
		return strings.Split(words, ","), text
	}
	text, ok := strings.CutPrefix(given, ":")
	for ; ok && text != "" && strings.Contains("/!^", text[:1]); text = text[1:] {
		magic = append(magic, map[byte]string{'/': "top", '!': "exclude", '^': "exclude"}[text[0]])
	}
	if ok {
		text = strings.TrimPrefix(text, ":")
	}
	return magic, text
}

var globPart = regexp.MustCompile(`(?s)\*\*/|\*\*|\*|\?|\[[!^]?\]?[^\]]*\]|\\.|.`)

// globPattern translates wildcards. They match a slash too, unless inOneName.
func globPattern(glob string, inOneName, anyCase bool) string {
	one := map[bool]string{true: "[^/]", false: "."}[inOneName]
	return map[bool]string{true: "(?is)^", false: "(?s)^"}[anyCase] + globPart.ReplaceAllStringFunc(glob, func(part string) string {
		switch {
		case part == "**/" && inOneName:
			return "(.*/)?"
		case strings.HasPrefix(part, "**"):
			return ".*" + part[2:]
		case part == "*":
			return one + "*"
		case part == "?":
			return one
		case len(part) > 2 && part[0] == '[':
			return strings.Replace(part, "[!", "[^", 1)
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	}) + "(/|$)"
}

func (p patterns) match(name string) bool {
	for above := name; ; above = above[:max(strings.LastIndexByte(above, '/'), 0)] {
		if p.literal[above] {
			return true
		} else if above == "" {
			return slices.ContainsFunc(p.globs, func(glob *regexp.Regexp) bool { return glob.MatchString(name) })
		}
	}
}

// Matches reports whether the paths take in a file.
func (p Pathspec) Matches(name string) bool {
	return (p.include.literal == nil || p.include.match(name)) && !p.exclude.match(name)
}

// IsAll reports whether no paths were given.
func (p Pathspec) IsAll() bool { return p.include.literal == nil && p.exclude.literal == nil }

// Names reports whether one of the paths is that very file.
func (p Pathspec) Names(name string) bool { return p.include.literal[name] }

// Enters is false only if nothing below the directory can match.
func (p Pathspec) Enters(dir string) bool {
	if p.include.literal == nil || p.include.globs != nil || p.include.match(dir) {
		return true
	}
	for name := range p.include.literal {
		if strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return false
}
