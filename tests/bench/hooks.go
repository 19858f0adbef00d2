package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// hookedRead times the two hooks around Claude Code's Read of work/$N.
func hookedRead(ctx context.Context, p *project) (got timing, err error) {
	cmd := p.guardfs(ctx, "run", "--session", "agent", "--", p.work.bench(), "hooks")
	cmd.Args = append(cmd.Args, cmd.Path, p.backing, p.expand("work/$N"))
	text, err := output(cmd)
	if err == nil {
		err = json.Unmarshal([]byte(text), &got)
	}
	return got, err
}

// callHooks is the "hooks" helper. It stands in for the agent.
func callHooks(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: bench hooks GUARDFS WORKSPACE FILE")
	}
	guardfs, workspace, file := args[0], args[1], args[2]
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	got, err := stopwatch(func() (replies string, err error) {
		for _, event := range []string{"PreToolUse", "PostToolUse"} {
			hook := exec.Command(guardfs, "hook", "claude", os.Getenv("GUARDFS_SOCKET"), workspace, workspace)
			hook.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": %q, "cwd": %q, "tool_name": "Read", "tool_use_id": "1",
				"tool_input": {"file_path": %q}, "tool_response": {"type": "text", "file": {"content": %q}}}`, event, workspace, file, content))
			reply, err := output(hook)
			if replies += reply; err != nil {
				return replies, err
			}
		}
		return replies, nil
	})
	return errors.Join(err, json.NewEncoder(os.Stdout).Encode(got))
}
