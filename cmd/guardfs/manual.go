//go:build manual

package main

import (
	_ "embed" // for go:embed
	"os"
	"regexp"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

//go:embed manual.tmpl
var manualTemplate string

// With the build tag "manual" the program only prints its manual page, dated
// by its argument:
//
//	go run -tags manual ./cmd/guardfs 2027-01-31 | man -l -
//
// The commands live in package main, which no other program can import.
func init() {
	if len(os.Args) != 2 {
		say("the manual page needs a date. Give one argument: YYYY-MM-DD")
		os.Exit(statusFailed)
	}
	root := new(cli).root()
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpFlag()
	root.InitDefaultVersionFlag()
	// Cobra has a subcommand and a page of advice for each shell.
	completion, _, _ := root.Find([]string{"completion"})
	completion.RemoveCommand(completion.Commands()...)
	completion.Use, completion.Long = "completion bash|zsh|fish", "Print a shell's completion script. The package installs all three."

	page := template.Must(template.New("manual").Funcs(template.FuncMap{
		"roff": roff, "prose": prose, "below": commandsBelow, "flags": manualFlags,
	}).Parse(manualTemplate))
	err := page.Execute(os.Stdout, struct {
		Root          *cobra.Command
		Version, Date string
	}{root, version, os.Args[1]})
	if err != nil {
		say("%v", err)
		os.Exit(statusFailed)
	}
	os.Exit(0)
}

// commandsBelow lists the visible commands, each before its own subcommands.
func commandsBelow(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() || cmd.Name() == "completion" {
			all = append(append(all, cmd), commandsBelow(cmd)...)
		}
	}
	return all
}

type manualFlag struct{ Name, Shorthand, Value, Usage string }

func manualFlags(cmd *cobra.Command) (all []manualFlag) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			value, usage := pflag.UnquoteUsage(flag)
			all = append(all, manualFlag{flag.Name, flag.Shorthand, value, usage})
		}
	})
	return all
}

var (
	roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`)
	leadingDot  = regexp.MustCompile(`(?m)^\.`)
	backquoted  = regexp.MustCompile("`([^`]*)`")
)

// roff keeps text as it is, so that it can be copied from the page to a shell.
func roff(text string) string {
	return leadingDot.ReplaceAllString(roffEscapes.Replace(text), `\&.`)
}

// prose is roff with paragraphs, and bold for `code`.
func prose(text string) string {
	return strings.ReplaceAll(backquoted.ReplaceAllString(roff(text), `\fB$1\fR`), "\n\n", "\n.PP\n")
}
