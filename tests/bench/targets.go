package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/moby/sys/mountinfo"
)

// target is a way to reach the backing directory.
type target string

const (
	disk     target = "disk"
	overlay  target = "fuse-overlayfs"
	bindfs   target = "bindfs"
	mergerfs target = "mergerfs"
	loopback target = "loopback"
	guardfs  target = "guardfs"
	// noHistory is guardfs with its history off, to show what that costs.
	noHistory target = "no-history"
	// realCaches is guardfs with the caches writable, to show what keeping them apart costs.
	realCaches target = "real-caches"
	// twoRepos is guardfs with a second repository.
	twoRepos target = "two-repositories"
	// drafted is guardfs with --draft.
	drafted target = "draft"
	// worktree is a new git worktree, with the packages that its lock file names.
	worktree target = "worktree"
	// bubblewrap mirrors nothing. It is the yardstick for starting a sandbox.
	bubblewrap target = "bubblewrap"
)

var allTargets = []target{disk, overlay, bindfs, mergerfs, loopback, noHistory, guardfs}

func (t target) String() string { return string(t) }

// peerOptions give each peer the longest caching that is right while the tree
// changes only through its mount, though guardfs also follows outside changes.
// None drops fsync or extended attributes. fuse-overlayfs caches without limit,
// and uses the kernel's writeback cache, by default. Real inode numbers keep
// git's index valid.
var peerOptions = map[target]string{
	overlay: "noatime,noacl,static_nlink",
	bindfs: "noatime,no-allow-other,multithreaded,big_writes,kernel_cache," +
		"entry_timeout=3600,attr_timeout=3600,negative_timeout=3600",
	mergerfs: "noatime,use_ino,inodecalc=passthrough,minfreespace=0,security_capability=false,cache.files=full," +
		"cache.entry=3600,cache.attr=3600,cache.negative_entry=3600,cache.statfs=3600,cache.symlinks=true,cache.readdir=true",
}

// mergerfsMounts reports whether this user can mount mergerfs. It has a mount
// helper of its own, which Debian ships without the setuid bit.
func mergerfsMounts() bool {
	helper, err := exec.LookPath("mergerfs-fusermount")
	if err != nil || os.Getuid() == 0 {
		return true
	}
	info, err := os.Stat(helper)
	return err != nil || info.Mode()&os.ModeSetuid != 0
}

// view is a backing directory as one target presents it.
type view interface {
	// enter makes a command that runs in the view, in the numbered session.
	enter(ctx context.Context, session int, argv ...string) *exec.Cmd
	// status reports on the daemon, once a command has run.
	status(ctx context.Context) (status, error)
	// close unmounts and ends the daemon, whether or not ctx has ended.
	close(ctx context.Context) error
}

// status is the part of `guardfs status --json` that is used here. Peers give
// only a PID, and the disk not even that.
type status struct {
	PID      int               `json:"pid"`
	Socket   string            `json:"socket"`
	Requests map[string]uint64 `json:"requests"`
	Counters struct {
		Refusals uint64 `json:"refusals"`
	} `json:"counters"`
}

// site is where one visit happens.
type site struct {
	work                 *workDir
	input, slot, backing string
}

func (s site) path(name string) string { return filepath.Join(s.slot, name) }

func (s site) command(ctx context.Context, dir string, argv ...string) *exec.Cmd {
	cmd := command(ctx, argv...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "INPUT="+s.input, "HOME="+s.path("home"), "CACHE="+s.path("cache"), "TMPDIR="+s.path("tmp"), "XDG_STATE_HOME="+s.path("state"))
	return cmd
}

// script runs untimed on the bare backing directory.
func (s site) script(ctx context.Context, script string) (string, error) {
	return output(s.command(ctx, s.backing, shell(script)...))
}

func (t target) open(ctx context.Context, s site) (view, error) {
	switch t {
	case disk:
		return directView{site: s}, nil
	case bubblewrap:
		return directView{s, []string{"bwrap", "--unshare-user", "--unshare-pid", "--ro-bind", "/", "/",
			"--dev", "/dev", "--proc", "/proc", "--bind", s.backing, s.backing}}, nil
	case guardfs:
		return &guardedView{site: s}, nil
	case realCaches:
		return &guardedView{site: s, flags: []string{"--writable", s.path("home")}}, nil
	case twoRepos:
		second := &guardedView{site: s}
		second.backing = s.path("lower")
		_, err := second.script(ctx, "git init -q")
		return &guardedView{site: s, flags: []string{"--writable", second.backing}, second: second}, err
	case drafted:
		return &guardedView{site: s, flags: []string{"--draft", "bench"}}, nil
	case worktree:
		const add = `git worktree add -q --detach "$0" && cd "$0" && { test ! -e package-lock.json || npm ci --cache "$INPUT/cache"` + npmQuiet + `; } && exec "$@"`
		return worktreeView{directView{s, []string{"bash", "-c", add, s.path("worktree")}}}, nil
	case noHistory:
		policy := s.path("policy.toml")
		return &guardedView{site: s, flags: []string{"--policy", policy}}, os.WriteFile(policy, []byte("[history]\nenabled = false\n"), 0o644)
	case loopback:
		return mountPeer(ctx, s, s.work.bench(), "loopback", s.backing)
	case overlay:
		// As the upper layer, the backing directory is mirrored, with no copying up.
		layers := fmt.Sprintf(",lowerdir=%s,upperdir=%s,workdir=%s", s.path("lower"), s.backing, s.path("overlay"))
		return mountPeer(ctx, s, string(t), "-f", "-o", peerOptions[t]+layers)
	default:
		return mountPeer(ctx, s, string(t), "-f", "-o", peerOptions[t], s.backing)
	}
}

// directView has no daemon.
type directView struct {
	site
	prefix []string
}

func (v directView) enter(ctx context.Context, _ int, argv ...string) *exec.Cmd {
	return v.command(ctx, v.backing, append(v.prefix, argv...)...)
}

func (directView) status(context.Context) (status, error) { return status{}, nil }
func (directView) close(context.Context) error            { return nil }

type worktreeView struct{ directView }

// close takes the worktree out of the input's repository, which other workloads share.
func (v worktreeView) close(ctx context.Context) error {
	_, err := v.script(ctx, "rm -rf .git/worktrees")
	return err
}

type peerView struct {
	site
	daemon *exec.Cmd
}

func mountPeer(ctx context.Context, s site, argv ...string) (view, error) {
	var stderr strings.Builder
	v := peerView{s, s.command(context.WithoutCancel(ctx), s.slot, append(argv, s.path("mount"))...)}
	v.daemon.Stderr = &stderr
	if err := v.daemon.Start(); err != nil {
		return nil, fmt.Errorf("%w; scripts/bench installs the peers", err)
	}
	await(ctx, 10*time.Second, func() bool { return v.mounted() || exited(v.daemon.Process.Pid) })
	if !v.mounted() {
		closing := v.close(ctx)
		return nil, errors.Join(fmt.Errorf("%s did not mount: %q", argv[0], tail(stderr.String())), closing)
	}
	return v, nil
}

// mounted reads the mount table, since a stat would be a request to the daemon.
func (v peerView) mounted() bool {
	mounts, _ := mountinfo.GetMounts(mountinfo.SingleEntryFilter(v.path("mount")))
	return len(mounts) > 0
}

func (v peerView) enter(ctx context.Context, _ int, argv ...string) *exec.Cmd {
	return v.command(ctx, v.path("mount"), argv...)
}

func (v peerView) status(context.Context) (status, error) {
	return status{PID: v.daemon.Process.Pid}, nil
}

func (v peerView) close(ctx context.Context) error {
	// Killing is quick and sure, and the checks have read all that was written.
	_ = v.daemon.Cancel()
	_ = v.daemon.Wait()
	if !v.mounted() {
		return nil
	}
	return detach(context.WithoutCancel(ctx), v.path("mount"))
}

func detach(ctx context.Context, mountpoint string) error {
	_, err := output(command(ctx, "fusermount3", "-uz", mountpoint))
	return err
}

// serveLoopback is the "loopback" helper: go-fuse's mirror, set up as its
// example program does. As root it uses kernel passthrough for file content.
func serveLoopback(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: bench loopback DIR MOUNTPOINT")
	}
	root, err := fs.NewLoopbackRoot(args[0])
	if err != nil {
		return err
	}
	timeout := time.Second
	server, err := fs.Mount(args[1], root, &fs.Options{
		AttrTimeout: &timeout, EntryTimeout: &timeout, NullPermissions: true,
	})
	if err != nil {
		return err
	}
	server.Wait()
	return nil
}
