// Package replace stages, syncs and swaps files in the real directory. It takes
// no lock and keeps no history: Workspace.Apply and the mount do that around it.
//
// Programs outside guardfs heed no lock either. So whatever takes a name away
// first moves the file aside in one step, then looks at what it got, and puts it
// back unless it is the file that was meant (swap.go).
package replace
