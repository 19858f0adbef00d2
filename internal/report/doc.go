// Package report holds what the workspace tells about itself: the plain data
// that the control socket sends and the CLI prints.
package report
