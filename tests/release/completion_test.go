package release

import (
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// Each shell finds the script by itself, once it is told of the scratch root.
var shells = map[string]struct{ start, setup string }{
	"bash": {"bash --norc", ". /usr/share/bash-completion/bash_completion"},
	"zsh":  {"zsh -f", "fpath+=($XDG_DATA_DIRS/zsh/vendor-completions); autoload compinit; compinit -u -D"},
	"fish": {"fish", "set fish_autosuggestion_enabled 0"},
}

func TestTabCompletes(t *testing.T) {
	t.Parallel()
	for name, shell := range shells {
		t.Run(name, func(t *testing.T) {
			asUser(t, func(w *harness.World, r release, root string) {
				install(w, r, root)
				w.Write("notes.txt", "")
				w.Setenv("XDG_DATA_DIRS", root+"/usr/share")
				// Otherwise fish leaves a process to read every manual page.
				w.Mkdir(w.Home + "/.local/share/fish/generated_completions")
				w.Mkdir(w.Temp + "/cache/fish/generated_completions")

				tmux := "tmux -f /dev/null -S " + w.Temp + "/tmux "
				w.Sh(tmux + "new-session -d -x 200 env " + shell.start).OK()
				w.Cleanup(func() { w.Sh(tmux + "kill-server").OK() })
				press := func(text, key, want string) {
					w.Sh(tmux + "send-keys C-u " + harness.Quote(text) + " " + key).OK()
					w.Eventually("the terminal to show "+want, func() bool {
						return strings.Contains(w.Sh(tmux+"capture-pane -p").OK().Stdout, want)
					})
				}
				press(shell.setup+"; printf 'is %s\\n' ready", "Enter", "is ready")
				for typed, rest := range map[string]string{
					"guardfs unm":            "ount",
					"guardfs run --no-":      "net",
					"guardfs run --mode r":   "ead-only",
					"guardfs mount --gate w": "arn",
					"guardfs run --preset g": "emini",
					"guardfs why --preset=n": "one",
					"guardfs stat no":        "tes.txt",
				} {
					press(typed, "Tab", typed+rest)
				}
			})
		})
	}
}
