// Package commits carries what git has between a draft and the real directory: commits,
// what is staged, and refs.
//
// Git never opens the draft's repository, whose settings and links a run has written. It
// reads a copy of the refs, the index and the new objects, and merges in the real work
// tree, with the real settings. New objects go to a temporary store, and are checked as
// a fetch would check them before the real one gets them.
package commits
