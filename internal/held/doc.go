// Package held stores the changes that runs have made to protected paths, until the
// user applies or discards them.
//
// A workspace has one Layer for each set of rights that has changed such a path:
//
//	held/WORKSPACE/RIGHTS/records/NAME   one Record for each path, as JSON
//	held/WORKSPACE/RIGHTS/files/PATH     what the path holds now
//	held/WORKSPACE/RIGHTS/move.json      a directory's rename, while it is under way
//	held/WORKSPACE/review.json           the Review
//
// A path with a record and no file has been removed. A file with no record means
// nothing, so a kill between two steps leaves no false change.
//
// Nothing here is safe for concurrent use.
package held
