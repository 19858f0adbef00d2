package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// helpers are the jobs for which the benchmark starts itself.
var helpers = map[string]func(args []string) error{
	"time":     timeScript,
	"io":       transfer,
	"join":     join,
	"hooks":    callHooks,
	"loopback": serveLoopback,
	"measure":  measure,
}

func main() {
	job, args := launch, os.Args[1:]
	if len(args) > 0 && helpers[args[0]] != nil {
		job, args = helpers[args[0]], args[1:]
	}
	if err := job(args); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// interruptible includes SIGPIPE, so that `bench | head` cleans up too.
func interruptible() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGPIPE)
}

// launch prepares the inputs as the invoking user, whose Go and npm settings
// that needs, and then becomes the measuring process.
func launch(args []string) error {
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	if opts.list {
		listWorkloads(os.Stdout, opts.suites)
		return nil
	}
	ctx, stop := interruptible()
	defer stop()
	owner, err := measuringUser(opts.root)
	if err != nil {
		return err
	}
	work, err := createWorkDir(opts.work, owner)
	if err != nil {
		return err
	}
	defer work.Close()
	if err := work.install(ctx, opts.guardfs); err != nil {
		return err
	}
	for _, s := range opts.suites {
		for _, in := range s.inputs() {
			if err := work.prepare(ctx, in); err != nil {
				return err
			}
		}
	}
	return owner.exec(work, append([]string{work.bench(), "measure", "-work", opts.work}, args...))
}

func measure(args []string) error {
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	work, err := openWorkDir(opts.work, currentUser())
	if err != nil {
		return err
	}
	defer work.Close()
	if err := work.sweep(ctx); err != nil {
		return err
	}
	b := &bench{work: work, patience: opts.settle}
	if err := writeMachine(ctx, os.Stdout, work, opts); err != nil {
		return err
	}
	if !mergerfsMounts() && leaveOut(opts.suites, mergerfs) {
		fmt.Println("\n**mergerfs is left out:** its mount helper is not setuid, so only root can mount it. With `-root`, every target runs as root.")
	}
	failed := false
	for _, s := range opts.suites {
		began := time.Now()
		results, err := b.runSuite(ctx, s)
		if err != nil {
			return err
		}
		fmt.Print(results.markdown(time.Since(began)))
		failed = failed || len(results.failures) > 0
	}
	if failed {
		return errors.New("some workloads failed; see Failures above")
	}
	return nil
}
