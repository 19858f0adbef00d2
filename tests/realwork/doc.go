// Package realwork runs ordinary development under `guardfs run`, and expects not one refusal:
// on large real trees, and as a day's work in the scripts of testdata/day.
//
// A script is a txtar archive. Its files are the project, and its comment reads like a terminal:
//
//	# A remark.
//	you$ git init -q        outside any run, as in the user's own terminal or editor
//	alice$ cat > f <<EOF    in one of two sessions, alice and bob
//	> text                  the command goes on
//	> EOF
//	bob$ grep -c other f
//	0                       text that the output must contain
//	[exit 1]                the status, if it is not 0
//
// Each script is played twice at the same path: bare, then with a run for each session. Both
// times each command must do as the script says, and both must leave the same tree, once held
// changes are applied.
package realwork
