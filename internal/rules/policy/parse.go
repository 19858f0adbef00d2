package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"guardfs/internal/api"
)

// A layer is one parsed policy file.
type layer struct {
	file      string
	text      []byte
	untrusted bool
	// first, if set, is where a trusted layer's relative directories start.
	first    string
	settings []setting
}

// A setting is one key of a layer, with its word or the entries of its list.
type setting struct {
	key    key
	preset string // the preset that it belongs to, if any
	offset int
	values []value
}

type value struct {
	text   string
	offset int
}

// errorAt names the file and the line of a byte offset.
func (l *layer) errorAt(offset int, err error) error {
	line := 1 + bytes.Count(l.text[:offset], []byte("\n"))
	return fmt.Errorf("%s:%d: %w", api.Path(l.file), line, err)
}

// parse walks the syntax tree, since decoding into a struct would lose the line
// of each entry.
func (l *layer) parse() error {
	var parser unstable.Parser
	parser.Reset(l.text)
	known, table := keys(), ""
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			if err := l.addSetting(known, table, node); err != nil {
				return err
			}
			continue
		}
		name, offset := dottedName("", node)
		if name == presetTable {
			return l.errorAt(offset, errors.New("a preset needs a name: write [preset.COMMAND]"))
		}
		if !isTable(known, name) {
			return l.errorAt(offset, fmt.Errorf("unknown table %.60q: did you mean [%s]?", name, nearest(name, tables(known))))
		}
		if node.Kind == unstable.ArrayTable {
			return l.errorAt(offset, fmt.Errorf("%s is a table: write [%s]", name, name))
		}
		table = name
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		// The highlight is a slice of the text.
		offset := min(max(cap(l.text)-cap(syntax.Highlight), 0), len(l.text))
		return l.errorAt(offset, l.syntaxError(offset, syntax.Message))
	}
	return parser.Error()
}

func (l *layer) syntaxError(offset int, message string) error {
	line, _, _ := bytes.Cut(l.text[bytes.LastIndexByte(l.text[:offset], '\n')+1:], []byte("\n"))
	switch {
	case bytes.ContainsAny(line, "“”‘’„"):
		return errors.New(`curly quotes are not TOML: use straight ones (")`)
	case bytes.ContainsAny(line, "\u00a0\u200b\u202f\ufeff"):
		return errors.New("this line has a no-break or invisible space: type it again")
	case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
		return errors.New("this is not UTF-8 text: save the file as UTF-8")
	}
	return fmt.Errorf(`not valid TOML (%q): write key = "word" or key = ["a", "b"]`, message)
}

func (l *layer) addSetting(known []key, table string, node *unstable.Node) error {
	name, offset := dottedName(table, node)
	given := node.Value()
	if isTable(known, name) {
		if given.Kind != unstable.InlineTable {
			return l.errorAt(offset, fmt.Errorf("%s is a table: write [%s], then its keys", name, name))
		}
		for children := given.Children(); children.Next(); {
			if err := l.addSetting(known, name, children.Node()); err != nil {
				return err
			}
		}
		return nil
	}
	preset, name := presetKey(name)
	i := slices.IndexFunc(known, func(k key) bool { return k.name == name })
	if i < 0 {
		return l.errorAt(offset, unknownKey(known, name))
	}
	if slices.ContainsFunc(l.settings, func(s setting) bool { return s.key.name == name && s.preset == preset }) {
		return l.errorAt(offset, fmt.Errorf("%s is set twice: merge the two", name))
	}
	values, err := stringsOf(known[i], given)
	if err != nil {
		return l.errorAt(offset, err)
	}
	l.settings = append(l.settings, setting{known[i], preset, offset, values})
	return nil
}

func stringsOf(k key, node *unstable.Node) ([]value, error) {
	if k.word != nil {
		switch {
		case k.syntax == quoted && node.Kind != unstable.String:
			return nil, fmt.Errorf("%s must be a string: write one mode in quotes", k.name)
		case k.syntax == boolean && node.Kind != unstable.Bool:
			return nil, fmt.Errorf("%s is a switch: write true or false, without quotes", k.name)
		case k.syntax == number && node.Kind != unstable.Integer:
			return nil, fmt.Errorf("%s must be a whole number: write one without quotes or a unit", k.name)
		}
		return []value{{string(node.Data), int(node.Raw.Offset)}}, nil
	}
	var values []value
	ok := node.Kind == unstable.Array
	for children := node.Children(); ok && children.Next(); {
		child := children.Node()
		ok = child.Kind == unstable.String
		values = append(values, value{string(child.Data), int(child.Raw.Offset)})
	}
	if !ok {
		return nil, fmt.Errorf(`%s must be a list of strings: write ["a", "b"]`, k.name)
	}
	if len(values) > 2*maxEntries {
		return nil, fmt.Errorf("%s: %w", k.name, errTooMany())
	}
	return values, nil
}

func dottedName(table string, node *unstable.Node) (name string, offset int) {
	var parts []string
	if table != "" {
		parts = append(parts, table)
	}
	for it := node.Key(); it.Next(); {
		parts = append(parts, string(it.Node().Data))
		offset = int(it.Node().Raw.Offset)
	}
	return strings.Join(parts, "."), offset
}

func isTable(known []key, name string) bool {
	return isPreset(name) || slices.ContainsFunc(known, func(k key) bool {
		table, _, _ := strings.Cut(k.name, ".")
		return table == name
	})
}

func tables(known []key) []string {
	var names []string
	for _, k := range known {
		table, _, _ := strings.Cut(k.name, ".")
		names = with(names, table)
	}
	return names
}

func unknownKey(known []key, name string) error {
	var names []string
	for _, k := range known {
		names = append(names, k.name)
	}
	return fmt.Errorf("unknown key %.60q: did you mean %s?", name, nearest(name, names))
}
