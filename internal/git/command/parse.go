package command

import (
	"slices"
	"strings"
)

// line is a command line, taken apart.
type line struct {
	// global has the options before the verb, and options those after it: each
	// short one by its letter, and each long one as it was typed.
	global, options map[string]string
	verb            string
	// operands come before "--", and paths after it.
	operands, paths []string
}

// valued lists the options whose value may be the next argument. "" is for git itself.
var valued = map[string]string{
	"":            "C c git-dir work-tree namespace config-env super-prefix attr-source",
	"add":         "chmod pathspec-from-file",
	"cherry-pick": "m X mainline strategy strategy-option cleanup",
	"revert":      "m X mainline strategy strategy-option cleanup",
	"checkout":    "b B orphan conflict pathspec-from-file",
	"clean":       "e exclude",
	"commit":      "m F C c t message file reuse-message reedit-message fixup squash author date cleanup template trailer pathspec-from-file",
	"merge":       "m F s X message file strategy strategy-option cleanup into-name",
	"rebase":      "s X x C onto exec strategy strategy-option whitespace empty",
	"reset":       "pathspec-from-file",
	"restore":     "s source conflict pathspec-from-file",
	"stash":       "m message pathspec-from-file",
	"switch":      "c C create force-create orphan conflict",
}

// attached lists the short options whose value, if any, is the rest of their argument.
var attached = map[string]string{"commit": "Su", "merge": "S", "rebase": "Sr", "checkout": "t", "switch": "t"}

func parse(args []string) line {
	l := line{global: map[string]string{}, options: map[string]string{}}
	for options := l.global; len(args) > 0; {
		arg := args[0]
		switch args = args[1:]; {
		case arg == "--" && l.verb != "":
			l.paths, args = args, nil
		case len(arg) > 1 && arg[0] == '-':
			args = l.option(options, arg, args)
		case l.verb == "":
			l.verb, options = arg, l.options
		default:
			l.operands = append(l.operands, arg)
		}
	}
	return l
}

// option notes one argument's options, and returns the arguments after its value.
func (l line) option(options map[string]string, arg string, rest []string) []string {
	takesValue := func(name string) bool { return slices.Contains(strings.Fields(valued[l.verb]), name) }
	note := func(name, value string, given bool) []string {
		if options[name] = value; !given && takesValue(name) && len(rest) > 0 {
			options[name] = rest[0]
			return rest[1:]
		}
		return rest
	}
	if long, ok := strings.CutPrefix(arg, "--"); ok {
		return note(strings.Cut(long, "="))
	}
	for i := 1; i < len(arg); i++ {
		name := arg[i : i+1]
		if takesValue(name) || strings.Contains(attached[l.verb], name) {
			return note(name, arg[i+1:], i+1 < len(arg))
		}
		options[name] = ""
	}
	return rest
}

// has reports whether any of the options is given. A long one may be cut short.
func (l line) has(names ...string) bool {
	for given := range l.options {
		if slices.ContainsFunc(names, func(name string) bool { return given == name || len(given) > 1 && strings.HasPrefix(name, given) }) {
			return true
		}
	}
	return false
}

// hasExactly is has for options whose beginning is another's whole name.
func (l line) hasExactly(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, given := l.options[name]
		return given
	})
}
