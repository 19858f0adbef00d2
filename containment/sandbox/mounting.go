package sandbox

import "syscall"

// These lend the sandbox's set-up to a helper that only has to mount.

// MountingAttributes starts a process in a mount namespace of its own, with the
// capabilities to mount there.
func MountingAttributes() *syscall.SysProcAttr { return namespaceAttributes(false, false) }

// Relinquish takes one capability from the calling thread.
func Relinquish(capability int) error {
	return dropCapabilities(effectiveCapabilities() &^ (1 << capability))
}
