package git

import "testing"

func TestWorkIsKnownWithNoHistory(t *testing.T) {
	play(t, func(s *scene) {
		s.Write(s.Home+"/.config/guardfs/policy.toml", "[history]\nenabled = false\n")
		s.outside(edit("u.txt", "user"))
		alice, bob := s.pair()
		bob.Sh(edit("b.txt", "bob") + "rm e.txt").OK()
		alice.Sh("sed -i s/old/alice/ a.txt; mv dir folder; ln -s a.txt link").OK()
		s.omits(s.refused(alice, "git add -A", "b.txt", "e.txt", "bob"), "a.txt")
		s.allowed(alice, "guardfs observe b.txt e.txt; git stash -q; git stash pop -q; guardfs commit -m mine")
		s.committed("a.txt", "dir/c.txt", "dir/d.txt", "folder/c.txt", "folder/d.txt", "link")

		// Her rewrite still holds the user's line.
		alice.Sh("sed -i s/old/alice/ u.txt").OK()
		s.names(s.fails(alice, "guardfs commit -m mine").Stderr, "u.txt", user)
	})
}
