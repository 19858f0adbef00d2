// Guardfs lets several agents work in one checkout without overwriting each
// other or writing outside it.
//
// This package is the command line: flags in, text out. The same binary is the
// daemon and the sandbox's helper.
package main
