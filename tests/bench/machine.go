package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
)

// writeMachine prints what the figures depend on.
func writeMachine(ctx context.Context, w io.Writer, work *workDir, opts options) error {
	filesystem, err := output(command(ctx, "findmnt", "--noheadings", "--first-only", "--output", "FSTYPE,OPTIONS", "--target", work.dir))
	if err != nil {
		return err
	}
	rows := [][]string{
		{"CPU", fmt.Sprintf("%d x %s", runtime.NumCPU(), procValue("/proc/cpuinfo", "model name"))},
		{"memory", fmt.Sprintf("%.0f GiB", float64(number(procValue("/proc/meminfo", "MemTotal")))/(1<<20))},
		{"kernel", strings.TrimSpace(readProc("/proc/sys/kernel/osrelease"))},
		{"disk", strings.Join(strings.Fields(filesystem), " ")},
		{"Go", runtime.Version()},
		{"user id", fmt.Sprint(os.Getuid())},
		{"scale", fmt.Sprint(opts.scale)},
	}
	for _, peer := range allTargets {
		if options, ok := peerOptions[peer]; ok {
			text, _ := command(ctx, string(peer), "--version").CombinedOutput()
			version := regexp.MustCompile(string(peer) + `[a-z: ]*([0-9.]+)`).FindSubmatch(text)
			if version != nil {
				rows = append(rows, []string{string(peer), fmt.Sprintf("%s, `%s`", version[1], options)})
			}
		}
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if strings.Contains(module.Path, "go-fuse") {
				rows = append(rows, []string{string(loopback), "go-fuse " + module.Version + ", one-second timeouts"})
			}
		}
	}
	_, err = io.WriteString(w, "# guardfs benchmark\n"+table("Set-up", []string{"item", "value"}, rows))
	return err
}
