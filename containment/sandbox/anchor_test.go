package sandbox

import (
	"testing"

	"guardfs/containment"
)

func TestAMovedWorkspaceEndsTheCommand(t *testing.T) {
	for name, displace := range map[string]string{
		"moved": "mv up/ws up/old", "deleted": "rm -r up/ws", "ancestor": "mv up old",
	} {
		for _, mode := range []containment.Mode{containment.WorkspaceWrite, containment.FullAccess} {
			t.Run(name+"/"+string(mode), func(t *testing.T) {
				withNamespaces(t, func(w *world) {
					w.spec.Mode = mode
					w.prints(inside("touch $B/root/up; sleep 20")+" 2>$B/out/log & cd $B/tmp; until [ -e $B/root/up ]; do sleep .01; done; "+
						displace+"; wait $!; echo $?; grep -c 'was moved or deleted' $B/out/log", "125\n1")
				})
			})
		}
	}
}
