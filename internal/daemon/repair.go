package daemon

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/draft"
	"guardfs/mount"
)

// Repair clears away what a killed daemon left: its mount and its socket. It
// also waits for a daemon that is starting or stopping.
func (a Address) Repair() error {
	a.repairDrafts()
	return a.tidy(a.repairLocked)
}

// repairDrafts is Repair for the drafts that went with a killed daemon.
func (a Address) repairDrafts() {
	if a.Draft != "" {
		return
	}
	for _, one := range Roster(a.Workspace).List() {
		a.Draft = draft.Name(one.Name)
		_ = a.Repair() // a dead mount in the runtime directory is in nobody's way
	}
}

// Evict removes live mounts of the workspace whose daemon has no socket at this
// address. Such a daemon then exits by itself.
func (a Address) Evict() error {
	return a.tidy(func() error {
		if a.Client().Listening() {
			return nil
		}
		for _, mountpoint := range a.Mountpoints() {
			if err := mount.Unmount(a.Workspace, mountpoint); err != nil {
				return err
			}
		}
		return nil
	})
}

// tidy calls workLocked under the runtime lock, unless nothing can be left.
func (a Address) tidy(workLocked func() error) error {
	if !exists(a.file(lockSuffix)) && !exists(a.Socket()) && !exists(a.file(mountSuffix)) && len(a.Mountpoints()) == 0 {
		return nil
	}
	if a.inherited() && dead(a.Workspace) {
		return errors.New("the daemon of this run is gone. End the run and start it again")
	}
	if err := a.prepare(); err != nil {
		return err
	}
	unlock, err := a.lock()
	if err != nil {
		return err
	}
	defer unlock()
	return workLocked()
}

func (a Address) repairLocked() error {
	for _, mountpoint := range a.Mountpoints() {
		if !dead(mountpoint) {
			continue
		}
		if err := mount.Unmount(a.Workspace, mountpoint); err != nil {
			return fmt.Errorf("the daemon of the mount at %s is gone, and the mount cannot be removed: %w", api.Path(mountpoint), err)
		}
	}
	if !a.Client().Listening() {
		os.Remove(a.Socket())
		_ = unix.Rmdir(a.file(mountSuffix))
	}
	return nil
}

// vacateLocked deals with live mounts whose daemon has no socket here.
func (a Address) vacateLocked() error {
	for _, mountpoint := range a.Mountpoints() {
		switch mountpoint {
		case a.file(mountSuffix):
			// Its socket was deleted. That daemon exits once its runs have ended.
			if err := mount.Unmount(a.Workspace, mountpoint); err != nil {
				return err
			}
		case a.Workspace:
			return fmt.Errorf("%s is mounted by a daemon whose socket is not in %s. Use the same user and XDG_RUNTIME_DIR as it does, or run: guardfs unmount %[1]s",
				api.Path(mountpoint), api.Path(a.Runtime))
		}
	}
	return nil
}
