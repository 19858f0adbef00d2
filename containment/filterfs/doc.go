// Package filterfs serves a real directory through FUSE, and lets only some of
// its names change. A bind mount cannot do that: it covers only a name that
// exists, and falls off when that file is replaced outside.
//
// Each change is made at once in the real directory, and nothing that can change
// is cached. So a lock file excludes programs outside and other mounts alike.
// flock and fcntl locks are the mount's own. No link or special file can be made.
package filterfs
