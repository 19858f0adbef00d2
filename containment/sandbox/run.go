package sandbox

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// Run runs the command and returns its status, or 128+N if signal N killed it.
// With an error the status is 125, 126 or 127, as env(1) has them. When Run
// returns, nothing that the command started is left.
//
// Run takes over the process's signals while it lasts, so call it once at a time.
func Run(s Spec) (status int, err error) {
	if err := s.validate(); err != nil {
		return statusFailed, err
	}
	confine := s.Mode != containment.FullAccess
	if confine {
		if err := createProtected(s); err != nil {
			return statusFailed, err
		}
	}
	supervisor := newSupervisor()
	defer supervisor.close()
	supervisor.lock, supervisor.asked = s.Kept.Lock, s.Signals
	// The plan is made while the helper starts up.
	var made plan
	defer func() { made.StandIn.release() }()
	planWith := func(backend Backend) func() (plan, error) {
		return func() (_ plan, err error) {
			made, err = makePlan(s, backend)
			return made, err
		}
	}
	// An in-place mount is bound again too, since it can be unmounted outside.
	status, err = supervisor.run(namespaceAttributes(confine, s.NoNet), planWith(Namespaces))
	if !errors.As(err, &forbiddenError{}) {
		return status, err
	}
	backend, err := choose(s.Mode, err, landlockABI())
	if err != nil {
		return statusFailed, err
	}
	return supervisor.run(nil, planWith(backend))
}

func makePlan(s Spec, backend Backend) (plan, error) {
	h, err := inspectHost()
	if err != nil {
		return plan{}, err
	}
	if s.Workspaces, err = h.reachMounts(s.Workspaces); err != nil {
		return plan{}, err
	}
	if s.Mode == containment.FullAccess {
		s.Env = fullView(backend).export(s.Env)
	}
	switch backend {
	case Namespaces:
		return planNamespaces(s, h), nil
	case Landlock:
		return planLandlock(s, h)
	}
	return planInMountpoint(s, h), nil
}

// planInMountpoint is for when no mount can be put over its workspace.
func planInMountpoint(s Spec, h host) plan {
	p := plan{Backend: unconfined, Dir: s.Dir, Args: s.Args, Env: s.Env, Lines: s.unboundLines()}
	for _, w := range s.Workspaces {
		if dir := h.locate(s.Dir).path; w.Mount != w.Dir && containment.Within(w.Dir, dir) {
			p.Dir = rebase(dir, w.Dir, w.Mount)
			p.Env = Setenv(p.Env, "PWD", p.Dir)
		}
	}
	return p
}

// namespaceAttributes asks for the helper's namespaces. Ids map to themselves.
func namespaceAttributes(confine, noNet bool) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	held := effectiveCapabilities()
	if !confine && held.has(unix.CAP_SYS_ADMIN) {
		return attr
	}
	attr.Cloneflags |= unix.CLONE_NEWUSER
	if confine {
		attr.Cloneflags |= unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	}
	if noNet {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	if held.has(unix.CAP_SETUID) && held.has(unix.CAP_SETGID) {
		// Root sees every file's true owner, so that git's index stays valid.
		attr.UidMappings, attr.GidMappings = knownIDs("/proc/self/uid_map"), knownIDs("/proc/self/gid_map")
	}
	// An exec would otherwise cost an ordinary user the new namespace's
	// capabilities. Overlay needs the last three to manage its layers.
	attr.AmbientCaps = []uintptr{
		unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP,
		unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN,
	}
	return attr
}
