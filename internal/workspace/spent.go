package workspace

import "golang.org/x/sys/unix"

// closeSoon keeps a close out of the time that the caller waits.
func (w *Workspace) closeSoon(fd int) {
	select {
	case w.spent <- fd:
	default:
		unix.Close(fd)
	}
}

// Replied does what a request left for afterwards, while its caller wakes up.
func (w *Workspace) Replied() {
	for {
		select {
		case fd := <-w.spent:
			unix.Close(fd)
		default:
			return
		}
	}
}
