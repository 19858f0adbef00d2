package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"guardfs"
	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
)

// WorkspaceFile is the name of a workspace's own policy.
const WorkspaceFile = ".guardfs.toml"

const maxFileSize = 256 << 10

// Sources says where the layers come from. A zero field was not given.
type Sources struct {
	Workspace string
	File      string // --policy
	Mode      containment.Mode
	Gate      gate.Mode
	Writable  []string // absolute; nothing in them expands
	Reveal    []string // absolute
	NoNet     bool
	SignTags  bool
	// Preset names one. Without it, the last part of Command may.
	Preset, Command string

	readFile func() ([]byte, error)
	// first is the run's own workspace, if Workspace is a second one.
	first string
}

// Load returns the effective policy.
func Load(src Sources) (Policy, error) {
	loaded, err := Open(src)
	return loaded.Policy, err
}

// Open is Load, for a caller that will follow the files.
func Open(src Sources) (loaded Loaded, err error) {
	// This one may be a pipe: --policy <(...).
	src.readFile = sync.OnceValues(func() ([]byte, error) { return readText(src.File, os.Open) })
	loaded.sources, loaded.stamps = src, src.stamps()
	loaded.Policy, err = src.load()
	return loaded, err
}

func (src Sources) load() (Policy, error) {
	if src.Workspace != "" {
		abs, err := filepath.Abs(src.Workspace)
		if err == nil {
			src.Workspace, err = resolveDir(abs, "")
		}
		if err != nil {
			return Policy{}, fmt.Errorf("workspace %w", err)
		}
	}
	layers, err := src.layers()
	if err != nil {
		return Policy{}, err
	}
	preset, err := src.choosePreset(layers)
	if err != nil {
		return Policy{}, err
	}
	p, err := src.combine(layers)
	if err != nil {
		return Policy{}, err
	}
	p.Preset = preset
	if src.first != "" {
		p.Containment = ownContainment(layers, src.Workspace)
	} else if i := slices.IndexFunc(layers, func(l *layer) bool { return l.untrusted }); i >= 0 {
		// Its patterns stay, since a later layer may take one out.
		layers[i].settings = slices.DeleteFunc(layers[i].settings, func(s setting) bool {
			return strings.HasPrefix(s.key.name, "containment.")
		})
		trusted, err := src.combine(layers)
		if err != nil {
			return Policy{}, err
		}
		p.limitTo(trusted, src.Workspace)
	}
	for _, k := range keys() {
		// An empty list is [] in JSON, however it came to be empty.
		if k.list != nil && len(*k.list(&p)) == 0 {
			*k.list(&p) = []string{}
		}
	}
	return p, p.Validate()
}

// Default returns the built-in policy, with no other layer.
func Default() Policy {
	builtIn := &layer{file: "policy.toml", text: []byte(guardfs.DefaultPolicy)}
	_ = builtIn.parse() // a test holds it to be sound
	p, _ := merge([]*layer{builtIn}, "")
	return p
}

// combine merges the layers, then the flags.
func (src Sources) combine(layers []*layer) (Policy, error) {
	p, err := merge(layers, src.Workspace)
	if err != nil {
		return Policy{}, err
	}
	p.Gate.Mode = cmp.Or(src.Gate, p.Gate.Mode)
	p.Containment.Mode = cmp.Or(src.Mode, p.Containment.Mode)
	p.Sandbox.Network = p.Sandbox.Network && !src.NoNet
	p.Sandbox.SignTags = p.Sandbox.SignTags || src.SignTags
	for _, path := range src.Writable {
		dir, err := resolveDir(path, src.Workspace)
		if err != nil {
			return Policy{}, fmt.Errorf("--writable %w", err)
		}
		p.Containment.Writable = with(p.Containment.Writable, dir)
	}
	for _, path := range src.Reveal {
		if _, err := os.Lstat(path); err != nil {
			return Policy{}, fmt.Errorf("--reveal %q: %w: name a path that exists", path, api.Cause(err))
		}
		p.Sandbox.Reveal = with(p.Sandbox.Reveal, filepath.Clean(path))
	}
	return p, nil
}

func (src Sources) layers() ([]*layer, error) {
	layers := []*layer{{file: "policy.toml", text: []byte(guardfs.DefaultPolicy)}}
	for _, from := range []struct {
		path                string
		read                func() ([]byte, error)
		optional, untrusted bool
	}{
		{path: userFile(), read: func() ([]byte, error) { return readText(userFile(), openRegular) }, optional: true},
		{path: src.workspaceFile(), read: func() ([]byte, error) { return readText(src.workspaceFile(), openInWorkspace) }, optional: true, untrusted: true},
		{path: src.File, read: src.readFile},
	} {
		if from.path == "" {
			continue
		}
		text, err := from.read()
		if from.optional && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w: a policy must be a readable TOML file", api.Path(from.path), api.Cause(err))
		}
		layers = append(layers, &layer{file: from.path, text: text, untrusted: from.untrusted, first: src.first})
	}
	for _, l := range layers {
		if err := l.parse(); err != nil {
			return nil, err
		}
	}
	return layers, nil
}

func userFile() string {
	for _, dir := range []string{os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")} {
		if filepath.IsAbs(dir) {
			return filepath.Join(dir, "guardfs", "policy.toml")
		}
	}
	return ""
}

func (src Sources) workspaceFile() string {
	if src.Workspace == "" {
		return ""
	}
	return filepath.Join(src.Workspace, WorkspaceFile)
}

// Opening a FIFO this way does not wait for a writer.
const noWait = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

func openRegular(path string) (*os.File, error) { return regular(os.OpenFile(path, noWait, 0)) }

// openInWorkspace follows a symlink only while it stays inside, so that an
// error never quotes a file from elsewhere.
func openInWorkspace(path string) (*os.File, error) {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := regular(root.OpenFile(WorkspaceFile, noWait, 0))
	if err != nil {
		if target, linkErr := root.Readlink(WorkspaceFile); linkErr == nil {
			return nil, fmt.Errorf("is a symlink to %q, not a relative one to a file in the workspace", target)
		}
	}
	return file, err
}

func regular(file *os.File, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, cmp.Or(err, errors.New("is not a regular file"))
	}
	return file, nil
}

func readText(path string, open func(string) (*os.File, error)) ([]byte, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("is over the limit of %d KiB", maxFileSize>>10)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}
