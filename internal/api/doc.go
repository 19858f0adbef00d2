// Package api holds the wire types: the plain data and errors that the control
// socket sends and the CLI prints.
package api
